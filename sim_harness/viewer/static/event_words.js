// This module says in words whom an event befell, where, and all else that the log knows of it.

const CAUSES = { gate: "for a closed passage to open", obstacle: "for an obstacle", aside: "aside, to let others pass" };

// Return what a robot waits for, or made way for. A log from before release 0.13 does not say.
export function causeOf(run, { cause, other }) {
  return cause === "robot" ? `for ${run.robotName(other)}` : CAUSES[cause];
}

function whereOf(run, { kind, node, place }) {
  if (kind === "goal") return `to ${place}`;
  if (place) return `at ${place}`;
  if (node === null) return "";
  return `${kind === "lost-robots" ? "after" : "at"} ${run.nodeName(node)}`;
}

// The visit that follows a wrong tag names the node that was read.
function misreadNodeOf(run, { robot, step }) {
  const { columns } = run, visit = run.visits.get(robot)?.find((each) => columns.step[each] === step && columns.true_node[each] >= 0);
  return visit === undefined ? "" : `read as ${run.nodeName(columns.node[visit])}`;
}

function detailOf(run, event) {
  if (event.kind === "wrong-tag") return misreadNodeOf(run, event);
  if (event.kind === "wrong-turn") return `took ${run.exitInWords(event.exit)}`;
  if (event.exit !== undefined) return run.exitInWords(event.exit);
  if (event.scale !== undefined) return `${event.scale} times the true distances`;
  if (event.degrees !== undefined) return `bearings ${event.degrees}° too high`;
  return causeOf(run, event);
}

// Return words such as "robot 3 at 4,7, the north exit".
export function factsOf(run, event) {
  const whoAndWhere = [event.robot !== null && run.robotName(event.robot), whereOf(run, event)].filter(Boolean).join(" ");
  return [whoAndWhere, detailOf(run, event)].filter(Boolean).join(", ");
}
