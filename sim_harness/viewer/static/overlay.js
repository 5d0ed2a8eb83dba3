// The overlay shows more of the selected node or robot: its exits' names, its path, its sketch or its plan.

import { between, trace } from "waycairn/dom.js";
import { memoryOf, noteOf } from "waycairn/memory.js";
import { BEYOND, OPEN, PASSAGE, SPENT, planIn, sketchIn, routeTo } from "waycairn/sketch.js";

function headingOf(run, node, label) {
  const [from, next] = run.pointsOf(run.legsFrom(node).get(label) ?? -1);
  if (from) return Math.atan2(next[0] - from[0], from[1] - next[1]);
  return run.floor.has_compass ? (label * Math.PI) / 180 : undefined;
}

// Return lines and exits. Each line is a path, a colour, a thickness in markers and perhaps dashes. Each exit has a name and a heading.
export function overlayOf(run, selection, marker) {
  const robot = selection?.robot === undefined ? null : run.robotAt(selection.robot);
  const node = robot ? run.placeOf(robot.lastVisit) : selection?.node;
  if (node === undefined) return { lines: [], exits: [] };
  const memory = robot ? null : memoryOf(run, node), along = (legs) => legs.reduce((path, leg) => trace(path, run.pointsOf(leg)), new Path2D());
  const labels = robot ? run.tables.exit_lists[run.columns.exits[robot.lastVisit]] : [...memory.labels];
  const exits = labels.map((label) => ({ name: run.exitName(label), point: run.tables.nodes[node].point, heading: headingOf(run, node, label) }));
  const stubs = (ends, ring = 0) => {
    const path = new Path2D();
    for (const [from, next] of ends.map((end) => run.pointsOf(end.leg)).filter((points) => points.length)) {
      const share = Math.min(0.5, (0.55 * marker) / Math.hypot(next[0] - from[0], next[1] - from[1]));
      const [x, y] = between(from, next, share);
      trace(path, [from, [x, y]]);
      if (ring) path.addPath(new Path2D(`M${x - ring * marker} ${y}a${ring * marker} ${ring * marker} 0 1 0 0-.001z`));
    }
    return path;
  };

  const lines = [], sketch = sketchIn(run, robot ? noteOf(run, robot.lastVisit)?.bytes : memory.note);
  if (robot) {
    const legs = run.visits.get(robot.robot).slice(0, run.visitsMade(robot.robot)).map((visit) => run.columns.came_by[visit]);
    lines.push([trace(along([...new Set(legs)]), robot.covered ?? []), "robot", 0.1]);
  }
  if (robot && sketch) {
    const { legs, end } = planIn(sketch, robot.robot);
    lines.push([along(legs), "sketch", 0.12, [0.12, 0.2]], [stubs(end ? [end] : [], 0.16), "sketch", 0.1]);
  } else if (sketch) {
    const ofKind = (kind) => sketch.ends.filter((end) => end.kind === kind);
    lines.push(
      [stubs(ofKind(SPENT)), "soft", 0.06],
      [stubs(ofKind(BEYOND)), "sketch", 0.08, [0.01, 0.16]],
      [along(ofKind(PASSAGE).map((end) => end.leg)), "sketch", 0.08],
      [along(routeTo(sketch, sketch.target)), "sketch", 0.2],
      [stubs(ofKind(OPEN), 0.16), "sketch", 0.08],
    );
  }
  return { lines, exits: exits.filter((exit) => exit.point && exit.heading !== undefined) };
}
