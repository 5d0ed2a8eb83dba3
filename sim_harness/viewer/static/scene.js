// A scene draws one run on a canvas, and finds what lies under the pointer.

import { data, kindOf, resetCanvas, trace } from "waycairn/dom.js";
import { overlayOf } from "waycairn/overlay.js";
import { drawScan, drawWheeledRobot, wheeledRadius } from "waycairn/wheels.js";

const { sizes } = data;
const MAX_MARKER_PX = 44; // except between walls, so that zooming in parts what overlaps
const ROOM_FOR_A_NAME_PX = 70, ROOM_FOR_A_NUMBER_PX = 6, LABEL_PX = 16, MAX_NUMBERED = 200, GOLDEN_ANGLE = 2.4;
const FINGER_PX = matchMedia("(pointer: coarse)").matches ? 24 : 14;
const OPEN_NORTH = 1, OPEN_EAST = 2;

const clamp = (value, low, high) => Math.max(low, Math.min(value, high));
const distance = (one, other) => Math.hypot(one[0] - other[0], one[1] - other[1]);
const overlap = (one, other) => Math.abs(one.x - other.x) < one.halfWidth + other.halfWidth && Math.abs(one.y - other.y) < one.halfHeight + other.halfHeight;
const pointsOf = (things) => things.map((each) => each.point);
export const isSameChoice = (one, other) => ["robot", "node", "event"].every((kind) => one[kind] === other?.[kind]);

// A floor has a byte for each cell, of its open `sides` or of whether it is `solid`, or else a graph's `lines`.
function wallsOf({ width, sides = "", solid = "", lines = [] }) {
  const path = new Path2D(), cells = atob(sides), blocks = atob(solid);
  for (let row = 0; row * width < blocks.length; row++) {
    for (const run of blocks.substr(row * width, width).matchAll(/\x01+/g)) path.rect(run.index, row, run[0].length, 1);
  }
  lines.forEach((line) => trace(path, line));
  if (sides) trace(path, [[0, 0], [0, cells.length / width], [width, cells.length / width]]);
  for (let cell = 0; cell < cells.length; cell++) {
    const x = cell % width, y = (cell - x) / width;
    if (!(cells.charCodeAt(cell) & OPEN_NORTH)) trace(path, [[x, y], [x + 1, y]]);
    if (!(cells.charCodeAt(cell) & OPEN_EAST)) trace(path, [[x + 1, y], [x + 1, y + 1]]);
  }
  return path;
}

export class Scene {
  #wallImage = document.createElement("canvas");

  // All scenes share `view`, which is a zoom and a shift in units of the floor.
  constructor(run, canvas, view) {
    Object.assign(this, { run, canvas, view, walls: wallsOf(run.floor), robots: [], events: [] });
  }

  // Set the scale and the origin. The view is held to the maze, so that no swipe can lose it.
  #fitView() {
    const { run, view, width, height } = this, points = [...run.floor.outline, ...pointsOf(run.tables.nodes).filter(Boolean)];
    const widen = ([left, top, right, bottom], [x, y]) => [Math.min(left, x), Math.min(top, y), Math.max(right, x), Math.max(bottom, y)];
    const [left, top, right, bottom] = points.reduce(widen, points.length ? [...points[0], ...points[0]] : [0, 0, 1, 1]);
    const across = right - left + run.floor.unit, down = bottom - top + run.floor.unit;
    const scale = view.zoom * Math.min(width / across, height / down), margin = view.zoom > 1 ? 40 / scale : 0;
    const [maxX, maxY] = [across - width / scale, down - height / scale].map((unseen) => Math.max(0, unseen) / 2 + margin);
    Object.assign(view, { x: clamp(view.x, -maxX, maxX), y: clamp(view.y, -maxY, maxY) });
    this.origin = [width / 2 - scale * ((left + right) / 2 - view.x), height / 2 - scale * ((top + bottom) / 2 - view.y)];
    this.marker = run.floor.sides ? run.floor.marker : Math.min(run.floor.marker, MAX_MARKER_PX / scale);
    Object.assign(this, { scale, pixel: 1 / scale });
  }

  toScreen(point) {
    return point.map((value, axis) => this.origin[axis] + this.scale * value);
  }

  #isInSight = ({ point }) => this.toScreen(point).every((at, axis) => at >= 0 && at <= [this.width, this.height][axis]);

  draw(selection, hiddenKinds = new Set()) {
    const { run } = this, { ctx, width, height, colour } = Object.assign(this, resetCanvas(this.canvas));
    this.robots = [...run.visits.keys()].map((robot) => run.robotAt(robot)).filter((each) => each?.point);
    this.events = run.currentEvents.filter((each) => each.point && each.kind !== "goal" && !hiddenKinds.has(each.kind));
    if (!width || !height) return;
    this.#fitView();
    const { marker, pixel } = this, overlay = overlayOf(run, selection, marker);
    ctx.transform(this.scale, 0, 0, this.scale, ...this.origin);
    if (run.floor.solid) this.#drawWalls(colour("soft"));
    if (run.floor.lines) this.#stroke(this.walls, "soft", pixel);
    this.#drawPassages();
    if (run.floor.sides) this.#drawWalls(colour("ink"));
    for (const [path, name, thickness, dashes] of overlay.lines) {
      this.#stroke(path, name, Math.max(thickness * marker, 1.5 * pixel), dashes?.map((length) => length * Math.max(marker, 6 * pixel)));
    }
    const shown = this.#robotsOnFloor(selection);
    this.#drawNodes();
    this.#drawExitLabels(overlay.exits, shown);
    this.#drawRobots(shown, selection);
    this.#drawIcons();
    this.#drawRing(this.pointOf(selection));
  }

  #stroke(path, colourName, thickness, dashes = []) {
    Object.assign(this.ctx, { strokeStyle: this.colour(colourName), lineWidth: Math.max(thickness, this.pixel), lineCap: "round", lineJoin: "round" });
    this.ctx.setLineDash(dashes);
    this.ctx.stroke(path);
  }

  #fillDiscs(points, radius, colourName) {
    this.ctx.fillStyle = this.colour(colourName);
    for (const [x, y] of points) {
      this.ctx.beginPath();
      this.ctx.arc(x, y, radius, 0, 2 * Math.PI);
      this.ctx.fill();
    }
  }

  #writeInPixels(fontSize, write) {
    this.ctx.save();
    this.ctx.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    write(Object.assign(this.ctx, { font: `600 ${fontSize}px system-ui`, fillStyle: this.colour("card"), textAlign: "center", textBaseline: "middle" }));
    this.ctx.restore();
  }

  // The walls are kept as an image, which is drawn again only when the view changes.
  #drawWalls(ink) {
    const { ctx, canvas } = this, transform = ctx.getTransform(), key = [transform, ink, canvas.width, canvas.height].join();
    if (key !== this.#wallImage.key) {
      const wallCtx = Object.assign(this.#wallImage, { key, width: canvas.width, height: canvas.height }).getContext("2d");
      wallCtx.setTransform(transform);
      Object.assign(wallCtx, { fillStyle: ink, strokeStyle: ink, lineWidth: Math.min(0.09, 4 * this.pixel), lineCap: "square" });
      if (this.run.floor.solid) wallCtx.fill(this.walls);
      else wallCtx.stroke(this.walls);
    }
    ctx.resetTransform();
    ctx.drawImage(this.#wallImage, 0, 0);
    ctx.setTransform(transform);
  }

  // Traffic has a path for each time that it doubles.
  #drawPassages() {
    const { run, marker } = this, painted = { sealed: new Path2D(), trail: new Path2D() };
    const traffic = Array.from({ length: sizes.doublings + 1 }, () => new Path2D());
    run.traffic.forEach((count, passage) => {
      const layer = run.layerOf(passage), doublings = Math.min(sizes.doublings, Math.floor(Math.log2(count)));
      if (layer) trace(painted[layer] ?? traffic[doublings], run.tables.passages[passage]);
    });
    for (const { covered } of this.robots) trace(traffic[0], covered ?? []);
    this.#stroke(painted.sealed, "sealed", sizes.sealed * marker);
    traffic.forEach((path, doublings) => this.#stroke(path, "traffic", (sizes.traffic + sizes.growth * doublings) * marker));
    this.#stroke(painted.trail, "trail", sizes.trail * marker);
  }

  #drawNodes() {
    const { run, marker, pixel, scale } = this, nodes = this.#metNodes().map(({ node }) => ({ node, ...run.tables.nodes[node] }));
    this.#fillDiscs(pointsOf(nodes), Math.max(sizes.node * marker, 0.7 * pixel), "ink");
    for (const [letter, ends, colourName] of [["S", run.floor.starts, "ink"], ["G", run.goals, "trail"]]) {
      const radius = Math.max(sizes.end * marker, 7 * pixel), points = [...ends, ...pointsOf(nodes.filter((each) => each.letter === letter))];
      this.#fillDiscs(points, radius, colourName);
      this.#writeInPixels(1.3 * radius * scale, (ctx) => points.forEach((point) => ctx.fillText(letter, ...this.toScreen(point))));
    }
    this.#drawNodeNames(run.header.shows_node_names ? nodes.filter((each) => each.place && this.#isInSight(each)) : []);
  }

  // A name goes on a blank, on its node's side toward the middle. One that would cover another is left out until you zoom in.
  #drawNodeNames(nodes) {
    const gap = Math.max(0.3 * this.marker * this.scale, 5), hasRoom = nodes.length * ROOM_FOR_A_NAME_PX ** 2 <= this.width * this.height;
    this.nameLabels = [];
    this.#writeInPixels(11, (ctx) => (hasRoom ? nodes : []).forEach(({ node, point }) => {
      const name = this.run.nodeName(node), [x, y] = this.toScreen(point), halfWidth = ctx.measureText(name).width / 2 + 1;
      const label = { name, x: x + (x < this.width / 2 ? 1 : -1) * (gap + halfWidth), y: y + gap + 3, halfWidth, halfHeight: 6 };
      if (this.nameLabels.some((other) => overlap(label, other))) return;
      this.nameLabels.push(label);
      this.#drawLabel(label, "soft", "card");
    }));
  }

  #drawLabel({ name, x, y, halfWidth, halfHeight }, ink, background) {
    Object.assign(this.ctx, { fillStyle: this.colour(background) }).fillRect(x - halfWidth, y - halfHeight, 2 * halfWidth, 2 * halfHeight);
    Object.assign(this.ctx, { fillStyle: this.colour(ink) }).fillText(name, x, y);
  }

  // Return the robots to draw, with the selected one last, and set their radius. Those without bodies are scattered a little, so that a crowd shows.
  #robotsOnFloor(selection) {
    const { run: { header }, marker } = this, shown = this.robots.filter((each) => !["at the goal", "lost"].includes(each.state));
    for (const each of header.bodies ? [] : shown) {
      const [x, y] = each.point, angle = each.robot * GOLDEN_ANGLE;
      each.point = [x + sizes.scatter * marker * Math.cos(angle), y + sizes.scatter * marker * Math.sin(angle)];
    }
    this.robotRadius = shown[0]?.scan ? wheeledRadius(header.cell_size) : Math.max(sizes.robot * marker, 2 * this.pixel);
    return shown.sort((a, b) => (a.robot === selection?.robot) - (b.robot === selection?.robot));
  }

  #drawRobots(shown, selection) {
    const { run: { header }, robotRadius: radius } = this, selected = shown.filter((each) => each.robot === selection?.robot);
    if (selected[0]?.scan) drawScan(this.ctx, selected[0].scan, header.cell_size, this.colour("fault"));
    const homewardColour = (name) => this.colour(name === "robot" ? "homeward" : name);
    for (const each of shown) if (each.scan) drawWheeledRobot(this.ctx, each, header.cell_size, each.isHomeward ? homewardColour : this.colour);
    for (const group of [shown, selected]) this.#drawRoundRobots(group.filter((each) => !each.scan));

    const radiusPx = radius * this.scale, inSight = radiusPx >= ROOM_FOR_A_NUMBER_PX ? shown.filter(this.#isInSight).slice(-MAX_NUMBERED) : [];
    this.numbered = inSight.filter(({ point }, index) => !inSight.slice(index + 1).some((other) => distance(other.point, point) < 1.5 * radius));
    this.#writeInPixels(Math.min(1.2 * radiusPx, 18), (ctx) => this.numbered.forEach(({ robot, point, state }) => {
      const fillStyle = { waiting: this.colour("ink"), "backing off": this.colour("card") }[state] ?? "#000";
      Object.assign(ctx, { fillStyle }).fillText(robot, ...this.toScreen(point), 1.5 * radiusPx);
    }));
  }

  #drawRoundRobots(robots) {
    const radius = this.robotRadius, coreRadius = (radius * sizes.core) / sizes.robot;
    const inState = (state) => pointsOf(robots.filter((each) => each.state === state));
    this.#fillDiscs(pointsOf(robots), radius + Math.min(sizes.outline * this.marker, 1.5 * this.pixel), "ink");
    this.#fillDiscs(pointsOf(robots), radius, "robot");
    this.#fillDiscs(pointsOf(robots.filter((each) => each.isHomeward)), radius, "homeward");
    this.#fillDiscs(inState("stopped"), radius, "stopped");
    this.#fillDiscs(inState("waiting"), coreRadius, "card");
    this.#fillDiscs(inState("backing off"), coreRadius, "ink");
  }

  // Icons at the same point go side by side.
  #drawIcons() {
    const icons = new Path2D(), size = Math.max(sizes.icon * this.marker, 4.5 * this.pixel), kindsAt = new Map();
    const lost = this.robots.filter((each) => each.state === "lost").map(({ point }) => ({ point, kind: "lost-robots" }));
    for (const { point, kind } of [...this.events, ...lost]) kindsAt.set(point.join(), new Set(kindsAt.get(point.join())).add(kind));
    for (const [point, kinds] of kindsAt) {
      const [x, y] = point.split(",").map(Number);
      for (const [rank, kind] of [...kinds].entries()) {
        for (const line of kindOf(kind).icon) trace(icons, line.map(([across, down]) => [x + size * (across + 2 * rank + 1 - kinds.size), y + size * down]));
      }
    }
    this.#stroke(icons, "card", 0.8 * size);
    this.#stroke(icons, "fault", 0.36 * size);
  }

  get #ringRadius() {
    return Math.max(0.44 * this.marker, 9 * this.pixel);
  }

  #drawRing(point) {
    const ring = new Path2D();
    if (point) ring.arc(...point, this.#ringRadius, 0, 2 * Math.PI);
    this.#stroke(ring, "accent", 2.5 * this.pixel);
  }

  // A label moves out until it hides no other, and stays on the canvas. It steps aside for a robot in its passage.
  #drawExitLabels(exits, robots) {
    const reach = this.robotRadius * this.scale + 1, halfHeight = LABEL_PX / 2;
    const bodies = exits.length ? robots.map(({ point }) => this.toScreen(point)).map(([x, y]) => ({ x, y, halfWidth: reach, halfHeight: reach })) : [];
    this.exitLabels = [];
    this.#writeInPixels(11, (ctx) => exits.forEach(({ name, point, heading }) => {
      const [nodeX, nodeY] = this.toScreen(point), halfWidth = ctx.measureText(name).width / 2 + 4, [sin, cos] = [Math.sin(heading), Math.cos(heading)];
      const placed = (gap, side) => {
        let x = nodeX + (gap + halfWidth) * sin + side * (2 * reach + halfWidth) * cos;
        let y = nodeY - (gap + halfHeight) * cos + side * (2 * reach + halfHeight) * sin;
        if (nodeX >= 0 && nodeX <= this.width) x = clamp(x, halfWidth, this.width - halfWidth);
        if (nodeY >= 0 && nodeY <= this.height) y = clamp(y, halfHeight, this.height - halfHeight);
        return { name, x, y, halfWidth, halfHeight };
      };
      const nearest = Math.max(this.#ringRadius, 0.7 * this.marker) * this.scale + 4, taken = [...this.exitLabels, ...bodies];
      const spots = Array.from({ length: 40 }, (_, rank) => [0, 1, -1].map((side) => placed(nearest + 6 * rank, side))).flat();
      this.exitLabels.push(spots.find((spot) => !taken.some((other) => overlap(spot, other))) ?? spots[0]);
      this.#drawLabel(this.exitLabels.at(-1), "card", "accent");
    }));
  }

  #metNodes() {
    return this.run.tables.nodes.flatMap(({ point, met_at }, node) => (point && met_at !== null && met_at <= this.run.time ? [{ node, point }] : []));
  }

  // Return all that can be selected now. Each choice has a `robot`, a `node`, or an `event` that has an icon.
  choices() {
    const robots = this.robots.map(({ robot, point, state }) => ({ robot, point, state }));
    return [...robots, ...this.events.map((event) => ({ event, point: event.point })), ...this.#metNodes()];
  }

  pointOf(selection) {
    const { event, robot = event?.robot, node = event?.node } = selection ?? {};
    return event?.point ?? this.robots.find((each) => each.robot === robot)?.point ?? this.run.tables.nodes[node]?.point;
  }

  // Return the choice nearest to a point on the screen. Picking again goes on to the others that are there.
  pick(x, y, selection, within = Math.max(FINGER_PX, 0.45 * this.marker * this.scale)) {
    const gapTo = ({ point, state }) => distance(this.toScreen(point), [x, y]) + (state === "at the goal" ? 1 : 0);
    const near = this.choices().filter((each) => gapTo(each) < within).sort((a, b) => gapTo(a) - gapTo(b));
    return near[(near.findIndex((each) => isSameChoice(each, selection)) + 1) % near.length];
  }
}
