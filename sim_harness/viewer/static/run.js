// One run's account, looked up at any step. viewer/account.py describes the columns, and viewer/moment.py does the same
// for the exports.

import { data, written } from "waycairn/dom.js";
import { BEAMS } from "waycairn/wheels.js";

const ARRAYS = { d: Float64Array, f: Float32Array, i: Int32Array, B: Uint8Array, b: Int8Array };
const BODY_STATES = { 2: "waiting", 3: "backing off" };
const COMPASS = ["north", "east", "south", "west"];
export const ANSWERED = 1, ACKNOWLEDGED = 2, ARRIVED = 8, ENDED = 16, BLOCKED = 32;

async function unpack([kind, text]) {
  const packed = await fetch(`data:;base64,${text}`);
  const bytes = await new Response(packed.body.pipeThrough(new DecompressionStream("deflate"))).arrayBuffer();
  return new ARRAYS[kind](bytes);
}

function joined(old, more) {
  if (!old) return more;
  if (!more.length) return old;
  const both = new more.constructor(old.length + more.length);
  both.set(old);
  both.set(more, old.length);
  return both;
}

export function countUpTo(rows, stepOf, time) {
  let low = 0;
  for (let high = rows.length; low < high; ) {
    const middle = (low + high) >> 1;
    if (stepOf(rows[middle]) <= time) low = middle + 1;
    else high = middle;
  }
  return low;
}

function indexRows(byRobot, robots, from = 0) {
  for (let row = from; row < robots.length; row++) {
    if (!byRobot.has(robots[row])) byRobot.set(robots[row], []);
    byRobot.get(robots[row]).push(row);
  }
}

const between = (one, other, share) => one.map((from, axis) => from + (other[axis] - from) * share);

export class Run {
  columns = {};
  tables = {};
  #tracks; // each robot's changes of place, if it has a body
  #ways;

  constructor(header) {
    Object.assign(this, { header, floor: header.floor });
  }

  get have() {
    const rows = Object.entries({ ...this.columns, ...this.tables }).map(([name, each]) => [name, each.length]);
    return [...rows, ["edition", this.edition ?? -1]];
  }

  async extend({ edition, columns, tables, outcome, growing, notice, present }) {
    const unpacked = await Promise.all(Object.values(columns).map(unpack));
    if (edition !== this.edition) {
      Object.assign(this, { edition, columns: {}, tables: {}, robots: new Map() });
      this.#tracks = new Map();
    }
    const before = { ...this.columns };
    Object.keys(columns).forEach((name, at) => (this.columns[name] = joined(this.columns[name], unpacked[at])));
    for (const [name, rows] of Object.entries(tables)) this.tables[name] = name === "nodes" ? rows : (this.tables[name] ?? []).concat(rows);
    indexRows(this.robots, this.columns.robot, before.robot?.length);
    indexRows(this.#tracks, this.columns.body_robot, before.body_robot?.length);
    this.happenings = this.tables.happenings.toSorted((a, b) => a.step - b.step);
    this.lost = new Map(this.ofKind("lost-robots").map((each) => [each.robot, each.step]));
    this.astray = new Map([...this.columns.astray_visit].map((visit, row) => [visit, this.columns.astray_at[row]]));
    Object.assign(this, { outcome, growing, notice, present });
    this.#ways = null;
    this.#rewind();
  }

  #rewind() {
    this.done = this.painted = 0; // the visits, and the changes of paint, applied so far
    this.traffic = new Int32Array(this.tables.passages.length);
    this.paint = new Int8Array(2 * this.tables.passages.length); // sealed and trail, per passage
  }

  // Past its end, a run stays as it was then.
  seek(time) {
    const { step, came_by, paint_step, paint_passage, paint_kind, paint_change } = this.columns;
    if (time < this.time) this.#rewind();
    this.time = time = Math.min(time, this.outcome.end);
    for (; step[this.done] <= time; this.done++) {
      if (came_by[this.done] >= 0) this.traffic[came_by[this.done] >> 1]++;
    }
    for (; paint_step[this.painted] <= time; this.painted++) {
      this.paint[2 * paint_passage[this.painted] + paint_kind[this.painted]] += paint_change[this.painted];
    }
  }

  layerOf(passage) {
    return this.paint[2 * passage + 1] ? "trail" : this.paint[2 * passage] ? "sealed" : this.traffic[passage] ? "traffic" : null;
  }

  ofKind(kind) {
    return this.happenings.filter((each) => each.kind === kind);
  }

  get current() {
    return this.happenings.filter((each) => each.step <= this.time && this.time < (each.until ?? Infinity));
  }

  visitsMade(robot, time = this.time) {
    return countUpTo(this.robots.get(robot) ?? [], (visit) => this.columns.step[visit], time);
  }

  // Where a robot is now, and how it stands. Null before its release.
  robotAt(robot) {
    const { step, came_by, went_by, flags } = this.columns;
    const time = Math.min(this.time, this.lost.get(robot) ?? Infinity), made = this.visitsMade(robot, time);
    if (!made) return null;
    const visits = this.robots.get(robot), last = visits[made - 1], next = visits[made], isLost = this.lost.get(robot) <= this.time;
    const state = isLost ? "lost" : flags[last] & ARRIVED ? "at the goal" : flags[last] & ENDED ? "stopped" : "under way";
    const leg = next === undefined ? went_by[last] : came_by[next], way = this.pointsOf(leg);
    if (this.#tracks.has(robot) && !(flags[last] & ENDED)) {
      const body = this.#bodyAt(robot, time), away = way.map(([x, y]) => Math.hypot(x - body.point[0], y - body.point[1]));
      const nearest = away.reduce((best, distance, at) => (distance < away[best] ? at : best), 0);
      return { robot, last, ...body, ...(isLost && { state }), behind: nearest ? way.slice(0, nearest + 1) : [] };
    }
    if (leg < 0) return { robot, last, state, point: this.tables.nodes[this.placeOf(last)].point };
    const since = time - step[last];
    const unheard = this.header.real ? data.sizes.setting_off * this.floor.mark : since / this.header.tick;
    const pieces = next === undefined ? unheard : ((way.length - 1) * since) / (step[next] - step[last]);
    const index = Math.min(Math.floor(pieces), way.length - 2), point = between(way[index], way[index + 1], Math.min(pieces - index, 1));
    return { robot, last, state, point, behind: [...way.slice(0, index + 1), point] };
  }

  // A body takes its next place as it starts to move, so it glides there. Wheels go from pose to pose.
  #bodyAt(robot, time) {
    const { body_step, body_x, body_y, body_state, body_heading, body_scan } = this.columns, track = this.#tracks.get(robot);
    const index = Math.max(1, countUpTo(track, (row) => body_step[row], time)) - 1;
    const [before, now, next] = [Math.max(index - 1, 0), index, Math.min(index + 1, track.length - 1)].map((at) => track[at]);
    const state = BODY_STATES[body_state[now]] ?? "under way", pointOf = (row) => [body_x[row], body_y[row]];
    const since = Math.max(0, time - body_step[now]), span = body_step[next] - body_step[now];
    if (!body_heading.length) return { state, point: between(pointOf(before), pointOf(now), Math.min(1, since / Math.min(2, span || 1))) };
    const share = span ? since / span : 0;
    return {
      state,
      point: between(pointOf(now), pointOf(next), share),
      heading: body_heading[now] + (((body_heading[next] - body_heading[now] + 540) % 360) - 180) * share,
      scan: { point: pointOf(now), heading: body_heading[now], ranges: body_scan.subarray(now * BEAMS, (now + 1) * BEAMS) },
    };
  }

  // Where the robot of a visit stood, which is not the node that it visited if it read a wrong tag.
  placeOf(visit) {
    return this.astray.get(visit) ?? this.columns.node[visit];
  }

  // By label, the legs that leave a node.
  waysFrom(node) {
    const { way_node, way_label, way_leg } = this.columns;
    if (!this.#ways) {
      this.#ways = [];
      way_node.forEach((each, row) => (this.#ways[each] ??= new Map()).set(way_label[row], way_leg[row]));
    }
    return this.#ways[node] ?? new Map();
  }

  pointsOf(leg) {
    const way = this.tables.passages[leg >> 1] ?? [];
    return leg & 1 ? way.toReversed() : way;
  }

  compassOf(label) {
    return this.floor.has_compass && label % 90 === 0 ? COMPASS[label / 90] : undefined;
  }

  wayOut(label) {
    return this.compassOf(label) ? `to the ${this.compassOf(label)}` : `by exit ${label}`;
  }

  robotName(robot) {
    return this.header.names?.[robot] ?? `robot ${robot}`;
  }

  nodeName(node) {
    const { name, place } = this.tables.nodes[node];
    return name ?? (place || "a junction without a tag");
  }

  timeName(step) {
    return this.header.watched ? `${written(+step.toFixed(1))} s` : `step ${written(step)}`;
  }
}
