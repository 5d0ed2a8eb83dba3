// The Outcome tab tells how each run ended, and plots its arrivals.

import { byId, element, formatNumber, renderIfChanged, resetCanvas, softText, table } from "waycairn/dom.js";

const MAX_NAMED = 12;

const inOwnUnit = (run, amount) => (run.header.watched ? `${formatNumber(amount)} s` : `${formatNumber(amount)} step${amount === 1 ? "" : "s"}`);

function describe(run, isCompared) {
  const { words: verdict, lost, later_waves } = run.outcome, more = lost.length - MAX_NAMED;
  return [
    element("p", [...(isCompared ? [element("b", `${run.header.label}: `)] : []), `${verdict}.`], { className: "words" }),
    ...(lost.length ? [element("p", `Lost${isCompared ? ` in ${run.header.label}` : ""}: ${lost.slice(0, MAX_NAMED).join(", ")}${more > 0 ? ` and ${more} more` : ""}.`)] : []),
    ...(later_waves.length ? [softText(`The figures are of the first wave. Later waves took ${later_waves.map((each) => (each === null ? "too long" : inOwnUnit(run, each))).join(", ")}.`)] : []),
  ];
}

// Runs are judged by the figure that their task is for: when the last robot arrived, or the maze was covered, or by their legs.
function winnerInWords(runs) {
  const { task } = runs[0].header;
  if (runs.some((run) => run.header.task !== task)) return "These runs have different tasks, so neither wins.";
  if (runs.some((run) => !run.outcome.has_ended)) return "";
  if (task === "ferry") {
    const [best, other] = runs.toSorted((a, b) => b.outcome.efficiency - a.outcome.efficiency);
    const [more, less] = [best, other].map((run) => `${formatNumber(+(100 * run.outcome.efficiency).toFixed(1))}%`);
    return more === less ? "It is a tie." : `${best.header.label} wins, with an efficiency of ${more} against ${less}.`;
  }
  const timeOf = (run) => run.outcome[task === "cover" ? "cover_time" : "last_arrival"] ?? Infinity;
  const [best, other] = runs.toSorted((a, b) => timeOf(a) - timeOf(b) || 0), { label } = best.header;
  const deed = task === "cover" ? "covered the maze" : `brought in ${best.outcome.lost.length ? "its surviving robots" : "every robot"}`;
  if (timeOf(best) === Infinity) return `Neither run ${deed}.`;
  if (timeOf(best) === timeOf(other)) return "It is a tie.";
  if (timeOf(other) < Infinity) return `${label} wins: it ${deed} ${inOwnUnit(best, timeOf(other) - timeOf(best))} sooner.`;
  const caveat = other.outcome.was_cut_off && other.outcome.end < timeOf(best) ? ` But it took longer than the other ran, which was to ${other.timeName(other.outcome.end)}.` : "";
  return `${label} wins: it alone ${deed}.${caveat}`;
}

export function showOutcome(runs) {
  renderIfChanged(byId("figures"), runs.map((run) => run.outcome), () => {
    const row = (name, title, valueOf) => ({ name, title, valueOf });
    const { task, watched } = runs[0].header, inSeconds = watched && task === "search";
    const ofTasks = {
      ferry: [
        row("Legs driven", "A leg is a drive from the start to the goal, or back", (run) => run.outcome.legs_driven),
        row("Legs by shortest routes", "Of robots that always take the shortest route of the moment", (run) => run.outcome.ideal_legs),
        row("Efficiency, in %", "The first over the second", (run) => run.outcome.efficiency && +(100 * run.outcome.efficiency).toFixed(1)),
        row("Last leg, in steps", "The mean of each robot's last whole leg", (run) => run.outcome.last_leg),
      ],
      cover: [
        row("Cover time", "By then every passage had been walked", (run) => run.outcome.cover_time),
        row("All knew it", "By then every robot had stopped", (run) => run.outcome.done_time),
      ],
    };
    ofTasks.search = [
      row("Robots arrived", "", ({ outcome }) => `${formatNumber(outcome.arrived)} of ${formatNumber(outcome.robot_count)}`),
      row("First arrival", "A robot first stood at the goal. It may leave again, to tell the others", (run) => run.outcome.first_arrival),
      row("Mean arrival", "A robot arrives when it comes to rest at the goal. This needs all of them", (run) => run.outcome.mean_arrival),
      row("Last arrival", "Every robot that was not lost had come to rest at the goal", (run) => run.outcome.last_arrival),
      ...(watched ? [] : [row("Shortest route", "", (run) => run.header.shortest)]),
    ];
    const heading = [task === "ferry" ? "" : inSeconds ? "In seconds" : "In steps", ...(runs[1] ? runs.map((run) => run.header.label) : [""])];
    const cell = (value) => (typeof value === "number" ? formatNumber(value) : (value ?? "–"));
    const rows = [...new Set(runs.map((run) => run.header.task))].flatMap((each) =>
      ofTasks[each].map(({ name, title, valueOf }) => [element("th", name, { title }), ...runs.map((run) => cell(run.header.task === each ? valueOf(run) : null))]));
    const winner = runs[1] ? [element("h2", winnerInWords(runs), { id: "winner" })] : [];
    return [...winner, ...runs.flatMap((run) => describe(run, runs.length > 1)), table("arrivals", [heading, ...rows])];
  });
}

// Return the steps at which the plotted count rises: those of a ferry's legs, or else of the robots' arrivals.
function risesOf(run) {
  if (run.header.task === "ferry") return [...run.columns.trip_step];
  const endings = run.eventsOfKind(run.header.task === "cover" ? "done" : "arrival");
  return [...new Map(endings.map((each) => [each.robot, each.step])).values()].sort((a, b) => a - b);
}

// Plot that count over time, against the shortest route or the changes. A second run's line is dashed.
export function plotArrivals(canvas, allRuns, time, end) {
  const runs = allRuns.filter((run) => run.header.task === allRuns[0].header.task);
  const { ctx, width, height, colour } = resetCanvas(canvas), rises = runs.map(risesOf);
  const routes = [...new Set(runs.map((run) => run.header.task === "search" && run.header.shortest).filter(Boolean))];
  if (!width) return;
  const most = Math.max(1, ...runs.map((run, index) => (run.header.task === "ferry" ? rises[index].length : run.outcome.robot_count))), span = Math.max(runs[0].header.tick, end, ...routes);
  Object.assign(ctx, { font: "11px system-ui", textBaseline: "middle" });
  const left = 8 + ctx.measureText(most.toLocaleString("en")).width, top = 32, bottom = height - 18;
  const x = (step) => left + ((width - left - 2) * step) / span, y = (count) => bottom - ((bottom - top) * count) / most;
  const line = (points, name, lineWidth, dashes = []) => {
    Object.assign(ctx, { strokeStyle: colour(name), lineWidth });
    ctx.setLineDash(dashes);
    ctx.beginPath();
    points.forEach((point) => ctx.lineTo(...point));
    ctx.stroke();
  };
  const text = (words, atX, atY, textAlign, name = "soft") => {
    Object.assign(ctx, { fillStyle: colour(name), textAlign }).fillText(words.length > 26 ? `…${words.slice(-25)}` : words, atX, atY, width / 2 - 26);
  };

  for (const count of [0, most]) {
    line([[x(0), y(count)], [x(span), y(count)]], "rule", 1);
    text(count.toLocaleString("en"), left - 5, y(count), "right");
  }
  text("0", x(0), height - 7, "left");
  text(`${span.toLocaleString("en", span < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 })} ${runs[0].header.watched ? "s" : span === 1 ? "step" : "steps"}`, x(span), height - 7, "right");
  if (routes.length) {
    for (const shortest of routes) line([[x(shortest), bottom], [x(shortest), top - 4]], "trail", 1.5, [2, 3]);
    text(`shortest route${routes[1] ? "s" : ""}`, Math.min(Math.max(x(routes[0]), 52), width - 52), top - 10, "center");
  }
  runs.forEach((run, index) => {
    const style = [index ? "robot" : "accent", 2, index ? [6, 3] : []], key = (index * width) / 2;
    const arrivals = rises[index];
    for (const { step } of [...run.eventsOfKind("close"), ...run.eventsOfKind("goal")]) line([[x(step), bottom], [x(step), bottom - 6]], "fault", 1.5);
    const corners = arrivals.flatMap((step, count) => [[x(step), y(count)], [x(step), y(count + 1)]]);
    line([[x(0), y(0)], ...corners, [x(run.outcome.end), y(arrivals.length)]], ...style);
    line([[key, 7], [key + 18, 7]], ...style);
    text(run.header.label, key + 23, 7, "left", "ink");
  });
  line([[x(time), bottom], [x(time), top]], "ink", 1);
}
