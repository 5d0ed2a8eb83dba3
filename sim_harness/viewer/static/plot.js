// Robots at the goal over time, against the shortest route. A second run's line is dashed.

import { sized } from "waycairn/dom.js";

export function plot(canvas, runs, time, end) {
  const { pen, width, height, colour } = sized(canvas), routes = [...new Set(runs.map((run) => run.header.shortest).filter(Boolean))];
  if (!width) return;
  const most = Math.max(1, ...runs.map((run) => run.outcome.size)), span = Math.max(runs[0].header.tick, end, ...routes);
  Object.assign(pen, { font: "11px system-ui", textBaseline: "middle" });
  const left = 8 + pen.measureText(most.toLocaleString("en")).width, top = 32, bottom = height - 18;
  const x = (step) => left + ((width - left - 2) * step) / span, y = (count) => bottom - ((bottom - top) * count) / most;
  const line = (points, name, lineWidth, dashes = []) => {
    Object.assign(pen, { strokeStyle: colour(name), lineWidth });
    pen.setLineDash(dashes);
    pen.beginPath();
    points.forEach((point) => pen.lineTo(...point));
    pen.stroke();
  };
  const text = (words, atX, atY, textAlign, name = "soft") => {
    Object.assign(pen, { fillStyle: colour(name), textAlign }).fillText(words.length > 26 ? `…${words.slice(-25)}` : words, atX, atY, width / 2 - 26);
  };

  for (const count of [0, most]) {
    line([[x(0), y(count)], [x(span), y(count)]], "rule", 1);
    text(count.toLocaleString("en"), left - 5, y(count), "right");
  }
  text("0", x(0), height - 7, "left");
  text(`${span.toLocaleString("en", span < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 })} ${runs[0].header.watched ? "s" : "steps"}`, x(span), height - 7, "right");
  if (routes.length) {
    for (const shortest of routes) line([[x(shortest), bottom], [x(shortest), top - 4]], "trail", 1.5, [2, 3]);
    text(`shortest route${routes[1] ? "s" : ""}`, Math.min(Math.max(x(routes[0]), 52), width - 52), top - 10, "center");
  }
  runs.forEach((run, index) => {
    const style = [index ? "robot" : "accent", 2, index ? [6, 3] : []], key = (index * width) / 2;
    const arrivals = [...new Map(run.ofKind("arrival").map((each) => [each.robot, each.step])).values()].sort((a, b) => a - b);
    const corners = arrivals.flatMap((step, count) => [[x(step), y(count)], [x(step), y(count + 1)]]);
    line([[x(0), y(0)], ...corners, [x(run.outcome.end), y(arrivals.length)]], ...style);
    line([[key, 7], [key + 18, 7]], ...style);
    text(run.header.label, key + 23, 7, "left", "ink");
  });
  line([[x(time), bottom], [x(time), top]], "ink", 1);
}
