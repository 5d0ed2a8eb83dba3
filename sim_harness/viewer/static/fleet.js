// The robots and boards of a watched trial, as they stand at this moment.

import { byId, element, render, signOf, soft, table } from "waycairn/dom.js";

const LOW_BATTERY = 20, QUIET_S = 5;

function robotRow(run, robot) {
  const { step, left, battery } = run.columns, { last, state } = run.robotAt(robot) ?? {};
  const waiting = run.tables.waiting.findLast((each) => each.robot === robot && each.step <= run.time && !(each.step < step[last]));
  const node = waiting?.node ?? (state && run.placeOf(last)), charge = waiting ? waiting.battery : battery[last];
  const quiet = Math.floor(run.time - step[last]);
  let words = state ?? "not heard of";
  if (state === "under way") words = `left ${run.wayOut(left[last])}${quiet >= QUIET_S ? `, ${quiet} s ago` : ""}`;
  if (waiting && state !== "at the goal") words = state === "lost" ? "lost, now waiting" : "waiting";
  else if (waiting && node !== run.placeOf(last)) words = "arrived, now waiting";
  return [robot, node === undefined ? "" : run.nodeName(node), words, charge >= 0 ? charge : null];
}

const batteryCell = (charge) => element("span", charge === null ? "" : `${charge}%`, { className: charge < LOW_BATTERY ? "low" : "" });

export function showFleet(run, select) {
  const robots = [...new Set([...Object.keys(run.header.names ?? {}).map(Number), ...run.robots.keys()])].sort((a, b) => a - b);
  const rows = robots.map((robot) => robotRow(run, robot));
  const troubles = run.current.filter((each) => each.kind === "silent" || each.kind === "unwell");
  const boards = run.tables.nodes.filter((node) => node.name).length;
  const stage = run.ofKind("stop").some((each) => each.step <= run.time) ? ", stopped" : run.robots.size ? "" : ": nobody has set off";
  render(byId("fleet"), [rows, troubles, boards, stage], () => [
    element("h2", `Trial ${run.header.trial}${stage}`),
    table("robots", [
      ["robot", "last node", "then", "battery"],
      ...rows.map(([robot, node, words, charge]) => [element("th", element("button", run.robotName(robot), { onclick: () => select({ run, robot }) })), node, words, batteryCell(charge)]),
    ]),
    soft(`${boards - troubles.length} of ${boards} boards are well.`, { id: "boards" }),
    ...troubles.map(({ kind, node, detail }) => element("p", [signOf(kind), `${run.nodeName(node)} is ${kind}${detail && `: ${detail}`}`], { className: "trouble" })),
  ]);
}
