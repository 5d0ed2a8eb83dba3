// One run's recording, and its state at any step. viewer/recording.py describes the columns.

import { BEAMS } from "waycairn/wheels.js";

const ARRAYS = { d: Float64Array, f: Float32Array, i: Int32Array, B: Uint8Array, b: Int8Array };
const BODY_STATES = { 2: "waiting", 3: "backing off" };
export const ANSWERED = 1, ACKNOWLEDGED = 2, ARRIVED = 8, ENDED = 16;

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

function countUpTo(rows, steps, time) {
  let low = 0;
  for (let high = rows.length; low < high; ) {
    const middle = (low + high) >> 1;
    if (steps[rows[middle]] <= time) low = middle + 1;
    else high = middle;
  }
  return low;
}

export class Run {
  columns = {};
  tables = { nodes: [], passages: [], exit_lists: [], names: [], faults: [] };
  lastStep = 0;
  arrivals = [];
  robots = new Map(); // each robot's visits
  #indexed = 0;
  #tracks = new Map(); // each robot's changes of place, if it has a body
  #tracked = 0;
  #ways = [];
  #waysIndexed = 0;

  constructor(header) {
    Object.assign(this, { header, floor: header.floor, size: header.robots * (header.waves ?? 1) });
  }

  get have() {
    return Object.entries({ ...this.columns, ...this.tables }).map(([name, rows]) => [name, rows.length]);
  }

  async extend({ columns, tables, finished, notice }) {
    const unpacked = await Promise.all(Object.values(columns).map(unpack));
    Object.keys(columns).forEach((name, at) => (this.columns[name] = joined(this.columns[name], unpacked[at])));
    for (const [name, rows] of Object.entries(tables)) {
      this.tables[name] = name === "nodes" ? rows : this.tables[name].concat(rows);
    }
    const { step, robot, flags } = this.columns;
    for (; this.#indexed < step.length; this.#indexed++) {
      const visit = this.#indexed;
      if (!this.robots.has(robot[visit])) this.robots.set(robot[visit], []);
      this.robots.get(robot[visit]).push(visit);
      if (flags[visit] & ARRIVED) this.arrivals.push(step[visit]);
      this.lastStep = Math.max(this.lastStep, step[visit]);
    }
    for (const { body_robot } = this.columns; this.#tracked < body_robot.length; this.#tracked++) {
      if (!this.#tracks.has(body_robot[this.#tracked])) this.#tracks.set(body_robot[this.#tracked], []);
      this.#tracks.get(body_robot[this.#tracked]).push(this.#tracked);
    }
    this.arrivals.sort((a, b) => a - b);
    this.lost = new Map(this.tables.faults.filter((f) => f.kind === "lost-robots").map((f) => [f.robot, f.step]));
    Object.assign(this, { finished, notice });
    this.#rewind();
  }

  #rewind() {
    this.done = this.painted = 0; // the visits, and the changes of paint, applied so far
    this.traffic = new Int32Array(this.tables.passages.length);
    this.paint = new Int8Array(2 * this.tables.passages.length); // sealed and trail, per passage
  }

  seek(time) {
    const { step, came_by, paint_visit, paint_passage, paint_kind, paint_change } = this.columns;
    if (time < this.time) this.#rewind();
    this.time = time;
    for (; this.done < step.length && step[this.done] <= time; this.done++) {
      if (came_by[this.done] >= 0) this.traffic[came_by[this.done] >> 1]++;
    }
    for (; paint_visit[this.painted] < this.done; this.painted++) {
      this.paint[2 * paint_passage[this.painted] + paint_kind[this.painted]] += paint_change[this.painted];
    }
  }

  get arrived() {
    return this.arrivals.filter((step) => step <= this.time).length;
  }

  visitsMade(robot, time = this.time) {
    return countUpTo(this.robots.get(robot), this.columns.step, time);
  }

  // A body takes its next place as it starts to move, so it is drawn gliding there until its next event.
  #bodyAt(track) {
    const { body_step, body_x, body_y, body_state } = this.columns, count = Math.max(1, countUpTo(track, body_step, this.time));
    const [before, now, next] = [Math.max(count - 2, 0), count - 1, count].map((index) => track[index]);
    const share = Math.min(1, (this.time - body_step[now]) / Math.min(2, body_step[next] - body_step[now] || 1));
    const point = [body_x, body_y].map((axis) => axis[before] + (axis[now] - axis[before]) * share);
    return { point, state: BODY_STATES[body_state[now]] };
  }

  // A robot with wheels is drawn between two true poses, and its scan from where that was taken.
  #poseAt(track) {
    const { body_step, body_x, body_y, body_state, body_heading, body_scan } = this.columns;
    const count = Math.max(1, countUpTo(track, body_step, this.time)), now = track[count - 1], next = track[count] ?? now;
    const share = Math.max(0, (this.time - body_step[now]) / (body_step[next] - body_step[now] || Infinity));
    const ranges = body_scan.subarray(now * BEAMS, (now + 1) * BEAMS);
    return {
      point: [body_x, body_y].map((axis) => axis[now] + (axis[next] - axis[now]) * share),
      heading: body_heading[now] + (((body_heading[next] - body_heading[now] + 540) % 360) - 180) * share,
      scan: { point: [body_x[now], body_y[now]], heading: body_heading[now], ranges },
      state: BODY_STATES[body_state[now]],
    };
  }

  // Where a robot is now, and how it stands. Null before its release.
  robotAt(robot) {
    const { step, node, came_by, went_by, flags } = this.columns;
    const time = Math.min(this.time, this.lost.get(robot) ?? Infinity), made = this.visitsMade(robot, time);
    if (!made) return null;
    const visits = this.robots.get(robot), last = visits[made - 1], next = visits[made];
    const ending = flags[last] & ARRIVED ? "at the goal" : flags[last] & ENDED ? "stopped" : "under way";
    const state = this.lost.get(robot) <= this.time ? "lost" : ending;
    if (state === "under way" && this.#tracks.has(robot)) {
      const track = this.#tracks.get(robot), body = this.header.cell_size ? this.#poseAt(track) : this.#bodyAt(track);
      return { ...body, state: body.state ?? state, last };
    }
    const leg = next === undefined ? went_by[last] : came_by[next];
    if (leg < 0) return { point: this.tables.nodes[node[last]].point, state, last };
    const way = this.tables.passages[leg >> 1], pieces = way.length - 1;
    const share = Math.min(1, (time - step[last]) / (next === undefined ? pieces * this.header.tick : step[next] - step[last]));
    const place = (leg & 1 ? 1 - share : share) * pieces, index = Math.min(Math.floor(place), pieces - 1);
    const point = way[index].map((from, axis) => from + (way[index + 1][axis] - from) * (place - index));
    return { point, state, last };
  }

  // By label, the legs that leave a node.
  waysFrom(node) {
    const { way_node, way_label, way_leg } = this.columns;
    for (; this.#waysIndexed < way_node.length; this.#waysIndexed++) {
      const at = this.#waysIndexed;
      (this.#ways[way_node[at]] ??= new Map()).set(way_label[at], way_leg[at]);
    }
    return this.#ways[node] ?? new Map();
  }

  pointsOf(leg) {
    const way = this.tables.passages[leg >> 1] ?? [];
    return leg & 1 ? way.toReversed() : way;
  }

  noteOf(visit) {
    const { note_visit, note_end, note_kept, note_bytes } = this.columns, at = note_visit.indexOf(visit);
    return at < 0 ? undefined : { bytes: note_bytes.subarray(note_end[at - 1] ?? 0, note_end[at]), kept: note_kept[at] };
  }

  *writes(visit) {
    const { marks_end, mark_exit, mark_name, mark_value, mark_kept } = this.columns;
    for (let at = visit ? marks_end[visit - 1] : 0; at < marks_end[visit]; at++) {
      yield [mark_exit[at], this.tables.names[mark_name[at]], mark_value[at], mark_kept[at]];
    }
  }

  // What a node holds now, or held when `visitor` came, from its receipts in the order of their revisions.
  // In a collected log, a visit that is shown later may have come first. It then counts already.
  memoryOf(number, visitor) {
    const { node, exits, left, returned, revision, n_left, gamma_returned } = this.columns;
    const before = visitor ?? this.done;
    const wipes = this.tables.faults.filter((f) => f.kind === "wipe" && f.node === number);
    const since = wipes.findLast((wipe) => wipe.visit <= before && wipe.step <= this.time)?.visit ?? 0;
    const until = wipes.find((wipe) => wipe.visit > since && wipe.visit >= before)?.visit ?? node.length;
    const visits = [], memory = { exits: new Map(), marks: new Map(), unsure: 0 };
    let latest = 0;
    for (let visit = since; visit < until; visit++) {
      if (node[visit] !== number) continue;
      if (revision[visit]) visits.push(visit);
      else if (visit < before) memory.unsure++;
      if (visit < before) latest = Math.max(latest, revision[visit]);
    }
    if (revision[visitor]) latest = revision[visitor] - 1;
    for (const visit of visits.filter((each) => revision[each] <= latest).sort((a, b) => revision[a] - revision[b])) {
      for (const label of this.tables.exit_lists[exits[visit]]) {
        if (!memory.exits.has(label)) memory.exits.set(label, { n: 0, gamma: 0, marks: new Map() });
        if (label === left[visit]) memory.exits.get(label).n = n_left[visit];
        if (label === returned[visit]) memory.exits.get(label).gamma = gamma_returned[visit];
      }
      for (const [label, name, value, kept] of this.writes(visit)) {
        if (kept) (memory.exits.get(label) ?? memory).marks.set(name, value);
      }
      if (this.noteOf(visit)?.kept) memory.note = this.noteOf(visit).bytes;
    }
    return memory;
  }
}
