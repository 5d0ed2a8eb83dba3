// The Fleet tab lists the robots and boards of a watched trial. While it is under way, its log says how they stand. Once
// it has ended, the watcher tells the page their present state beside the log.

import { byId, element, renderIfChanged, iconOf, softText, table } from "waycairn/dom.js";

const LOW_BATTERY = 20, QUIET_S = 5;

const presentOf = (run) => (run.growing ? null : run.present);

// Return the place and the battery of a robot that is waiting, or else null.
function waitingOf(run, robot, lastVisit) {
  const isAtEnd = run.time >= run.outcome.end;
  if (isAtEnd && run.isUnwatched) return null;
  if (isAtEnd && presentOf(run)) {
    const [, place, battery] = run.present.waiting.find(([number]) => number === robot) ?? [];
    return place ? { place, battery: battery === null ? null : Math.round(battery) } : null;
  }
  const logged = run.tables.waiting.findLast((each) => each.robot === robot && each.step <= run.time && !(each.step < run.columns.step[lastVisit]));
  return logged && logged.node !== null ? { place: run.nodeName(logged.node), battery: logged.battery } : null;
}

function robotRow(run, robot) {
  const { step, left, battery } = run.columns, { lastVisit, state } = run.robotAt(robot) ?? {};
  const waiting = waitingOf(run, robot, lastVisit), lastPlace = state ? run.nodeName(run.placeOf(lastVisit)) : "";
  const hasWaited = run.tables.waiting.some((each) => each.robot === robot && each.step <= run.time);
  const charge = waiting ? waiting.battery : battery[lastVisit], quiet = Math.floor(run.time - step[lastVisit]);
  let words = state ?? (hasWaited ? "no longer heard" : "not heard of");
  if (state === "under way") words = `left ${run.exitPhrase(left[lastVisit])}${quiet >= QUIET_S ? `, ${quiet} s ago` : ""}`;
  if (waiting && state !== "at the goal") words = state === "lost" ? "lost, now waiting" : "waiting";
  else if (waiting && waiting.place !== lastPlace) words = "arrived, now waiting";
  const [, goneFrom] = (run.time >= run.outcome.end && presentOf(run)?.gone.find(([number]) => number === robot)) || [];
  if (goneFrom) return [robot, goneFrom, "no longer heard", null];
  return [robot, waiting?.place ?? lastPlace, words, charge >= 0 ? charge : null];
}

// Return how many boards there are, and the name, the state and the warning of each that is not well.
function boardsOf(run) {
  if (presentOf(run)) return [run.present.boards, run.present.troubles];
  const troubles = run.currentEvents.filter((each) => each.kind === "silent" || each.kind === "unwell");
  return [run.tables.nodes.filter((node) => node.name).length, troubles.map(({ kind, node, detail }) => [run.nodeName(node), kind, detail])];
}

function stageOf(run) {
  if (run.eventsOfKind("stop").some((each) => each.step <= run.time)) return ", stopped";
  return run.visits.size || run.present?.has_visits ? "" : ": nobody has set off";
}

const batteryCell = (charge) => element("span", charge === null ? "" : `${charge}%`, { className: charge < LOW_BATTERY ? "low" : "" });

export function showFleet(run, select) {
  const robots = [...new Set([...Object.keys(run.header.names ?? {}).map(Number), ...run.visits.keys()])].sort((a, b) => a - b);
  const rows = robots.map((robot) => robotRow(run, robot)), stage = stageOf(run);
  const [boards, troubles] = run.isUnwatched ? [0, []] : boardsOf(run);
  const health = run.isUnwatched ? "The boards are no longer watched." : `${boards - troubles.length} of ${boards} boards are well.`;
  renderIfChanged(byId("fleet"), [rows, troubles, health, stage], () => [
    element("h2", `Trial ${run.header.trial}${stage}`),
    table("robots", [
      ["robot", "last node", "then", "battery"],
      ...rows.map(([robot, node, words, charge]) => [element("th", element("button", run.robotName(robot), { onclick: () => select({ run, robot }) })), node, words, batteryCell(charge)]),
    ]),
    softText(health, { id: "boards" }),
    ...troubles.map(([name, kind, detail]) => element("p", [iconOf(kind), `${name} is ${kind}${detail && `: ${detail}`}`], { className: "trouble" })),
  ]);
}
