// A run holds one history, and looks it up at any step. viewer/history.py describes its columns.

import { between, data, formatNumber } from "waycairn/dom.js";
import { BEAMS } from "waycairn/wheels.js";

const ARRAY_TYPES = { d: Float64Array, f: Float32Array, i: Int32Array, B: Uint8Array, b: Int8Array };
const DIRECTIONS = { 0: "north", 90: "east", 180: "south", 270: "west" };

async function unpack([typeCode, base64]) {
  const packed = await fetch(`data:;base64,${base64}`);
  const bytes = await new Response(packed.body.pipeThrough(new DecompressionStream("deflate"))).arrayBuffer();
  return new ARRAY_TYPES[typeCode](bytes);
}

function concatenate(old, more) {
  if (!old || !more.length) return old ?? more;
  const both = new more.constructor(old.length + more.length);
  both.set(old);
  both.set(more, old.length);
  return both;
}

// Count the sorted rows whose step is at most `time`, by bisection.
export function countUpTo(rows, stepOf, time) {
  let low = 0;
  for (let high = rows.length; low < high; ) {
    const middle = (low + high) >> 1;
    if (stepOf(rows[middle]) <= time) low = middle + 1;
    else high = middle;
  }
  return low;
}

// List the new rows under their robots. A row replaces its robot's earlier rows that do not start before it.
function indexRows(byRobot, robots, firstNew = 0, starts = []) {
  for (let row = firstNew; row < robots.length; row++) {
    if (!byRobot.has(robots[row])) byRobot.set(robots[row], []);
    const rows = byRobot.get(robots[row]);
    while (starts.length && starts[rows.at(-1)] >= starts[row]) rows.pop();
    rows.push(row);
  }
}

export class Run {
  columns = {};
  tables = {};
  #eventsByName = new Map();

  constructor(header) {
    Object.assign(this, { header, floor: header.floor });
  }

  get rowCounts() {
    const counts = Object.entries({ ...this.columns, ...this.tables }).map(([name, rows]) => [name, rows.length]);
    return [...counts, ["generation", this.generation ?? -1]];
  }

  // Take in an update from viewer/page.py. One of a new generation replaces the history.
  async extend({ generation, columns, tables, ...status }) {
    const unpacked = await Promise.all(Object.values(columns).map(unpack));
    if (generation !== this.generation) Object.assign(this, { generation, columns: {}, tables: {}, visits: new Map(), spans: new Map() });
    const before = { ...this.columns };
    Object.keys(columns).forEach((name, index) => (this.columns[name] = concatenate(before[name], unpacked[index])));
    for (const [name, rows] of Object.entries(tables)) this.tables[name] = name === "nodes" ? rows : (this.tables[name] ?? []).concat(rows);
    indexRows(this.visits, this.columns.robot, before.robot?.length);
    indexRows(this.spans, this.columns.span_robot, before.span_robot?.length, this.columns.span_start);
    this.#takeEvents();
    Object.assign(this, status, { legsByNode: null });
    this.#rewind();
  }

  // An event stays the same object when the history is replaced, so that it stays selected and keeps the focus.
  #takeEvents() {
    const earlier = this.#eventsByName;
    this.#eventsByName = new Map();
    for (const event of this.tables.timeline) {
      let name = [event.step, event.kind, event.robot, event.node, event.place].join();
      while (this.#eventsByName.has(name)) name += "+";
      this.#eventsByName.set(name, Object.assign(earlier.get(name) ?? {}, event));
    }
    this.events = [...this.#eventsByName.values()].sort((a, b) => a.step - b.step);
  }

  // Call this when no more of a run that was under way will come.
  breakOff(words) {
    if (this.growing && !this.outcome.has_ended) this.outcome.words = `${words} at ${this.timeName(this.outcome.end)}`;
    this.growing = false;
  }

  #rewind() {
    this.visitsApplied = this.paintsApplied = 0;
    [this.traffic, this.sealed, this.trail] = [0, 1, 2].map(() => new Int32Array(this.tables.passages.length));
  }

  // Count each passage's traffic and paint up to a time. Past its end, a run stays as it was then.
  seek(time) {
    const { step, came_by, paint_step, paint_passage, paint_kind, paint_change } = this.columns;
    if (time < this.time) this.#rewind();
    this.time = Math.min(time, this.outcome.end);
    for (let row = this.visitsApplied; step[row] <= this.time; this.visitsApplied = ++row) {
      if (came_by[row] >= 0) this.traffic[came_by[row] >> 1]++;
    }
    for (let row = this.paintsApplied; paint_step[row] <= this.time; this.paintsApplied = ++row) {
      (paint_kind[row] ? this.trail : this.sealed)[paint_passage[row]] += paint_change[row];
    }
  }

  layerOf(passage) {
    return ["trail", "sealed", "traffic"].find((layer) => this[layer][passage]);
  }

  eventsOfKind(kind) {
    return this.events.filter((each) => each.kind === kind);
  }

  get currentEvents() {
    return this.events.filter((each) => each.step <= this.time && this.time < (each.until ?? Infinity));
  }

  get legsDriven() {
    return countUpTo(this.columns.trip_step, (step) => step, this.time);
  }

  // Return the points of the goals at this time.
  get goals() {
    const moved = this.currentEvents.filter((each) => each.kind === "goal" && each.point);
    return moved.length ? moved.map((each) => each.point) : this.floor.goals;
  }

  visitsMade(robot) {
    return countUpTo(this.visits.get(robot) ?? [], (visit) => this.columns.step[visit], this.time);
  }

  // Interpolate in the robot's current span, which viewer/motion.py has worked out. Return null before its release.
  robotAt(robot) {
    const { span_start, span_state, span_leg, span_duration, span_progress, span_from_body, span_to_body, span_node } = this.columns;
    const spans = this.spans.get(robot) ?? [], span = spans[countUpTo(spans, (row) => span_start[row], this.time) - 1];
    if (span === undefined) return null;
    const facts = { robot, state: data.states[span_state[span]], lastVisit: this.visits.get(robot)[this.visitsMade(robot) - 1] };
    facts.isHomeward = Boolean(this.columns.homeward[facts.lastVisit]);
    const progress = Math.min(1, span_progress[span] + (this.time - span_start[span]) / span_duration[span]);
    const path = this.pointsOf(span_leg[span]);
    if (span_from_body[span] >= 0) return { ...facts, ...this.#bodyBetween(span_from_body[span], span_to_body[span], progress, path) };
    if (!path.length) return { ...facts, point: this.tables.nodes[span_node[span]].point };
    const segments = progress * (path.length - 1), index = Math.min(Math.floor(segments), path.length - 2);
    const point = between(path[index], path[index + 1], segments - index);
    return { ...facts, point, covered: [...path.slice(0, index + 1), point] };
  }

  #bodyBetween(from, to, progress, path) {
    const { body_x, body_y, body_heading, body_scan } = this.columns;
    const start = [body_x[from], body_y[from]], point = between(start, [body_x[to], body_y[to]], progress);
    const distances = path.map(([x, y]) => Math.hypot(x - point[0], y - point[1]));
    const nearest = distances.reduce((best, distance, index) => (distance < distances[best] ? index : best), 0);
    const covered = nearest ? path.slice(0, nearest + 1) : [];
    if (!body_heading.length) return { point, covered };
    const shortestTurn = ((body_heading[to] - body_heading[from] + 540) % 360) - 180;
    const scan = { point: start, heading: body_heading[from], ranges: body_scan.subarray(from * BEAMS, (from + 1) * BEAMS) };
    return { point, covered, heading: body_heading[from] + shortestTurn * progress, scan };
  }

  // Return the node at which a robot stood, which is not the one that it visited if it read a wrong tag.
  placeOf(visit) {
    return this.columns.true_node[visit] >= 0 ? this.columns.true_node[visit] : this.columns.node[visit];
  }

  // Return the legs that leave a node, by the labels of its exits. viewer/node_graph.py says what a leg is.
  legsFrom(node) {
    const { exit_node, exit_label, exit_leg } = this.columns;
    if (!this.legsByNode) {
      this.legsByNode = [];
      exit_node.forEach((each, row) => (this.legsByNode[each] ??= new Map()).set(exit_label[row], exit_leg[row]));
    }
    return this.legsByNode[node] ?? new Map();
  }

  pointsOf(leg) {
    const passage = this.tables.passages[leg >> 1] ?? [];
    return leg & 1 ? passage.toReversed() : passage;
  }

  exitName(label) {
    return (this.floor.has_compass && DIRECTIONS[label]) || String(label);
  }

  exitPhrase(label) {
    return this.floor.has_compass && DIRECTIONS[label] ? `to the ${DIRECTIONS[label]}` : `by exit ${label}`;
  }

  exitInWords(label) {
    return this.floor.has_compass && DIRECTIONS[label] ? `the ${DIRECTIONS[label]} exit` : `exit ${label}`;
  }

  robotName(robot) {
    return this.header.names?.[robot] ?? `robot ${robot}`;
  }

  nodeName(node) {
    const { name, place } = this.tables.nodes[node];
    return name ?? (place || "a junction without a tag");
  }

  timeName(step) {
    return this.header.watched ? `${formatNumber(+step.toFixed(1))} s` : `step ${formatNumber(step)}`;
  }
}
