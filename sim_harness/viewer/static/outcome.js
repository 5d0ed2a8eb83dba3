// How each run ended.

import { byId, element, render, soft, table, written } from "waycairn/dom.js";

const MOST_NAMED = 12;

function about(run, which) {
  const { words, lost, is_whole, last, later_waves } = run.outcome, more = lost.length - MOST_NAMED;
  return [
    element("p", [...(which ? [element("b", `${which} run (${run.header.label}): `)] : []), `${words}.`], { className: "words" }),
    ...(lost.length ? [element("p", `Lost: ${lost.slice(0, MOST_NAMED).join(", ")}${more > 0 ? ` and ${more} more` : ""}.`)] : []),
    ...(!is_whole && last !== null ? [soft("The figures are of those that have arrived.")] : []),
    ...(later_waves.length ? [soft(`The figures are of the first wave. Later waves took ${later_waves.map((each) => (each === null ? "too long" : `${written(each)} steps`)).join(", ")}.`)] : []),
  ];
}

export function showOutcome(runs) {
  render(byId("figures"), runs.map((run) => run.outcome), () => {
    const row = (name, title, valueOf) => [element("th", name, { title }), ...runs.map(valueOf).map((value) => (value === null ? "–" : written(value)))];
    const rows = [
      [runs[0].header.watched ? "In seconds" : "In steps", ...(runs[1] ? ["first run", "second run"] : [""])],
      row("First touch of the goal", "The finder may leave again, to tell the others", (run) => run.outcome.touch),
      row("First to rest there", "", (run) => run.outcome.first),
      row("Mean arrival", "An arrival is when a robot comes to rest at the goal", (run) => run.outcome.mean),
      row("Last arrival", "", (run) => run.outcome.last),
      ...(runs[0].header.watched ? [] : [row("Shortest route", "", (run) => run.header.shortest)]),
    ];
    return [...runs.flatMap((run, index) => about(run, runs[1] && ["First", "Second"][index])), table("arrivals", rows)];
  });
}
