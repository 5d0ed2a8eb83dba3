// The robots and boards of a watched trial, as they stand at this moment.

import { byId, element, render, signOf, soft, table } from "waycairn/dom.js";

function robotRow(run, robot) {
  const { step, left, battery } = run.columns, { last, state } = run.robotAt(robot) ?? {};
  const waiting = run.tables.waiting.findLast((each) => each.robot === robot && each.step <= run.time && !(each.step < step[last]));
  const charge = waiting ? waiting.battery : battery[last];
  const doing = left[last] >= 0 && state !== "lost" ? `left ${run.compassOf(left[last]) ? "" : "by "}${run.exitName(left[last])}` : state;
  const node = waiting?.node ?? (state && run.placeOf(last));
  const words = waiting && state !== "at the goal" ? "waiting" : (doing ?? "not heard of");
  return [robot, node === undefined ? "" : run.nodeName(node), words, charge >= 0 && charge !== null ? `${charge}%` : ""];
}

export function showFleet(run, select) {
  const robots = [...new Set([...Object.keys(run.header.names ?? {}).map(Number), ...run.robots.keys()])].sort((a, b) => a - b);
  const rows = robots.map((robot) => robotRow(run, robot));
  const troubles = run.current.filter((each) => each.kind === "silent" || each.kind === "unwell");
  const boards = run.tables.nodes.filter((node) => node.name).length;
  render(byId("fleet"), [rows, troubles, boards], () => [
    element("h2", `Trial ${run.header.trial}`),
    table("robots", [
      ["robot", "last node", "then", "battery"],
      ...rows.map(([robot, ...cells]) => [element("th", element("button", run.robotName(robot), { onclick: () => select({ run, robot }) })), ...cells]),
    ]),
    soft(`${boards - troubles.length} of ${boards} boards are well.`, { id: "boards" }),
    ...troubles.map(({ kind, node, detail }) => element("p", [signOf(kind), `${run.nodeName(node)} is ${kind}${detail && `: ${detail}`}`], { className: "trouble" })),
  ]);
}
