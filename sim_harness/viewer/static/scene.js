// Draws one run on a canvas, and finds what lies under the pointer.

import { data, kindOf, sized, trace } from "waycairn/dom.js";
import { overlayOf } from "waycairn/overlay.js";
import { drawScan, drawWheeled } from "waycairn/wheels.js";

const { sizes } = data;
const LARGEST_MARK_PX = 44; // except between walls, so that zooming in parts what overlaps
const ROOM_FOR_A_NAME_PX = 70, ROOM_FOR_A_NUMBER_PX = 7, MOST_NUMBERED = 200;
const FINGER_PX = matchMedia("(pointer: coarse)").matches ? 24 : 14;

function wallsOf({ width, sides, solid, lines = [] }) {
  const path = new Path2D(), cells = atob(sides ?? ""), height = cells.length / width;
  const blocks = atob(solid ?? "");
  for (let row = 0; row * width < blocks.length; row++) {
    for (const run of blocks.substr(row * width, width).matchAll(/\x01+/g)) path.rect(run.index, row, run[0].length, 1);
  }
  lines.forEach((line) => trace(path, line));
  if (sides) trace(path, [[0, 0], [0, height], [width, height]]);
  for (let cell = 0; cell < cells.length; cell++) {
    const x = cell % width, y = (cell - x) / width, open = cells.charCodeAt(cell);
    if (!(open & 1)) trace(path, [[x, y], [x + 1, y]]);
    if (!(open & 2)) trace(path, [[x + 1, y], [x + 1, y + 1]]);
  }
  return path;
}

export class Scene {
  #wallImage = document.createElement("canvas");
  #wallKey = "";

  // `view` is shared between scenes: a zoom, and a shift in units of the floor.
  constructor(run, canvas, view) {
    Object.assign(this, { run, canvas, view, walls: wallsOf(run.floor), robots: [], signs: [] });
  }

  // The view is held to the maze, so that no swipe can lose it.
  #place() {
    const { run, view } = this, points = [...run.floor.outline, ...run.tables.nodes.map((node) => node.point).filter(Boolean)];
    const [left, top, right, bottom] = points.reduce(
      ([l, t, r, b], [x, y]) => [Math.min(l, x), Math.min(t, y), Math.max(r, x), Math.max(b, y)],
      points.length ? [...points[0], ...points[0]] : [0, 0, 1, 1],
    );
    const { clientWidth: width, clientHeight: height } = this.canvas, [across, down] = [right - left, bottom - top].map((span) => span + run.floor.unit);
    this.scale = view.zoom * Math.min(width / across, height / down);
    const held = (shift, span, room) => {
      const most = Math.max(0, span - room / this.scale) / 2 + (view.zoom > 1 ? 40 / this.scale : 0);
      return Math.max(-most, Math.min(shift, most));
    };
    Object.assign(view, { x: held(view.x, across, width), y: held(view.y, down, height) });
    this.origin = [width / 2 - this.scale * ((left + right) / 2 - view.x), height / 2 - this.scale * ((top + bottom) / 2 - view.y)];
    this.mark = run.floor.sides ? run.floor.mark : Math.min(run.floor.mark, LARGEST_MARK_PX / this.scale);
  }

  toScreen(point) {
    return point.map((value, axis) => this.origin[axis] + this.scale * value);
  }

  // `hidden` are the kinds of happening that get no sign.
  draw(selection, hidden = new Set()) {
    const { run } = this, { pen, width, height, colour } = sized(this.canvas);
    this.robots = [...run.robots.keys()].map((robot) => run.robotAt(robot)).filter((each) => each?.point);
    this.signs = run.current.filter((each) => each.point && !hidden.has(each.kind));
    if (!width || !height) return;
    this.#place();
    const { mark } = this, pixel = 1 / this.scale, overlay = overlayOf(run, selection, mark);
    const stroke = (path, name, thickness, dashes = []) => {
      Object.assign(pen, { strokeStyle: colour(name), lineWidth: Math.max(thickness, pixel), lineCap: "round", lineJoin: "round" });
      pen.setLineDash(dashes);
      pen.stroke(path);
    };
    const discs = (points, radius, name) => {
      pen.fillStyle = colour(name);
      for (const [x, y] of points) {
        pen.beginPath();
        pen.arc(x, y, radius, 0, 2 * Math.PI);
        pen.fill();
      }
    };
    const onScreen = (font, write) => {
      pen.save();
      pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
      Object.assign(pen, { font: `600 ${font}px system-ui`, fillStyle: colour("card"), textAlign: "center", textBaseline: "middle" });
      write();
      pen.restore();
    };
    pen.transform(this.scale, 0, 0, this.scale, ...this.origin);
    const screen = pen.getTransform();
    if (run.floor.solid) this.#drawWalls(pen, screen, colour("soft"));
    if (run.floor.lines) stroke(this.walls, "soft", pixel);
    for (const [path, name, thickness] of this.#passages()) stroke(path, name, thickness * mark);
    if (run.floor.sides) this.#drawWalls(pen, screen, colour("ink"));
    for (const [path, name, thickness, dashes] of overlay.lines) {
      stroke(path, name, Math.max(thickness * mark, 1.5 * pixel), dashes?.map((length) => Math.max(length * mark, 6 * length * pixel)));
    }

    const nodes = this.#nodes().map(({ node }) => ({ node, ...run.tables.nodes[node] }));
    discs(nodes.map((node) => node.point), Math.max(sizes.node * mark, 0.7 * pixel), "ink");
    for (const [letter, drawn, name] of [["S", run.floor.starts, "ink"], ["G", run.floor.goals, "trail"]]) {
      const radius = Math.max(sizes.end * mark, 7 * pixel), points = [...drawn, ...nodes.filter((each) => each.letter === letter).map((each) => each.point)];
      discs(points, radius, name);
      onScreen(1.3 * radius * this.scale, () => points.forEach((point) => pen.fillText(letter, ...this.toScreen(point))));
    }

    const inSight = ({ point }) => this.toScreen(point).every((at, axis) => at >= 0 && at <= [width, height][axis]);
    const named = run.header.names_nodes ? nodes.filter((each) => each.place && inSight(each)) : [];
    this.nodeNames = named.length * ROOM_FOR_A_NAME_PX ** 2 <= width * height ? named.map(({ node }) => run.nodeName(node)) : [];
    onScreen(11, () => {
      this.nodeNames.forEach((name, index) => { // on the side toward the middle, where there is room
        const [x, y] = this.toScreen(named[index].point), side = x < width / 2 ? 1 : -1, away = Math.max(0.3 * mark * this.scale, 5);
        Object.assign(pen, { fillStyle: colour("soft"), textAlign: side > 0 ? "left" : "right" }).fillText(name, x + side * away, y + away + 3);
      });
    });

    const shown = this.robots.filter((each) => !["at the goal", "lost"].includes(each.state));
    for (const each of run.header.bodies ? [] : shown) { // a little apart, so that a crowd looks like one
      each.point = each.point.map((value, axis) => value + sizes.apart * mark * Math.cos(each.robot * 2.4 - (axis * Math.PI) / 2));
    }
    const scan = shown.find((each) => each.robot === selection?.robot)?.scan;
    if (scan) drawScan(pen, scan, run.header.cell_size, colour("fault"));
    for (const each of shown) if (each.scan) drawWheeled(pen, each, run.header.cell_size, colour);
    const plain = shown.filter((each) => !each.scan), radius = (this.robotRadius = Math.max(sizes.robot * mark, 2 * pixel));
    const inState = (state) => plain.filter((each) => !state || each.state === state).map((each) => each.point);
    discs(inState(), radius + Math.min(sizes.outline * mark, 1.5 * pixel), "ink");
    discs(inState(), radius, "robot");
    discs(inState("stopped"), radius, "stopped");
    discs(inState("waiting"), (radius * sizes.core) / sizes.robot, "card");
    discs(inState("backing off"), (radius * sizes.core) / sizes.robot, "ink");

    onScreen(Math.min(1.2 * radius * this.scale, 18), () => {
      pen.fillStyle = "#000";
      const numbered = radius * this.scale >= ROOM_FOR_A_NUMBER_PX ? plain.filter(inSight).slice(-MOST_NUMBERED) : [];
      for (const [index, { robot, point, state }] of numbered.entries()) {
        const isCovered = numbered.slice(index + 1).some((other) => Math.hypot(other.point[0] - point[0], other.point[1] - point[1]) < 1.5 * radius);
        if (state === "under way" && !isCovered) pen.fillText(robot, ...this.toScreen(point), 1.7 * radius * this.scale);
      }
    });

    const signs = new Path2D(), size = Math.max(sizes.sign * mark, 4.5 * pixel);
    const lost = this.robots.filter((each) => each.state === "lost").map(({ point }) => ({ point, kind: "lost-robots" }));
    const kindsAt = new Map();
    for (const { point, kind } of [...this.signs, ...lost]) kindsAt.set(point.join(), new Set(kindsAt.get(point.join())).add(kind));
    for (const [point, kinds] of kindsAt) {
      const [x, y] = point.split(",").map(Number);
      [...kinds].forEach((kind, rank) => { // side by side
        for (const line of kindOf(kind).sign) trace(signs, line.map(([across, down]) => [x + size * (across + 2 * rank + 1 - kinds.size), y + size * down]));
      });
    }
    stroke(signs, "card", 0.8 * size);
    stroke(signs, "fault", 0.36 * size);

    const chosen = this.pointOf(selection), reach = Math.max(0.44 * mark, 9 * pixel);
    if (chosen) {
      const ring = new Path2D();
      ring.arc(...chosen, reach, 0, 2 * Math.PI);
      stroke(ring, "accent", 2.5 * pixel);
    }
    onScreen(11, () => {
      const taken = [];
      for (const { name, point, heading } of overlay.exits) {
        const [x, y] = this.toScreen(point), half = pen.measureText(name).width / 2 + 4;
        const placed = (away) => [x + (away + half) * Math.sin(heading), y - (away + 8) * Math.cos(heading)];
        const overlaps = ([across, down]) => taken.some((other) => Math.abs(across - other.across) < half + other.half && Math.abs(down - other.down) < 16);
        let away = Math.max(reach, 0.7 * mark) * this.scale + 4;
        while (overlaps(placed(away))) away += 6;
        const [across, down] = placed(away);
        taken.push({ across, down, half });
        const centre = [[across, half, width], [down, 8, height]].map(
          ([at, margin, room], axis) => ([x, y][axis] < 0 || [x, y][axis] > room ? at : Math.max(margin, Math.min(at, room - margin))),
        );
        Object.assign(pen, { fillStyle: colour("accent"), globalAlpha: 0.85 }).fillRect(centre[0] - half, centre[1] - 8, 2 * half, 16);
        Object.assign(pen, { fillStyle: colour("card"), globalAlpha: 1 }).fillText(name, ...centre);
      }
    });
    this.exitNames = overlay.exits.map((exit) => exit.name);
  }

  #drawWalls(pen, screen, ink) {
    const image = this.#wallImage, key = [screen, ink, this.canvas.width, this.canvas.height].join();
    if (key !== this.#wallKey) {
      this.#wallKey = key;
      [image.width, image.height] = [this.canvas.width, this.canvas.height];
      const wallPen = image.getContext("2d");
      wallPen.setTransform(screen);
      Object.assign(wallPen, { strokeStyle: ink, lineWidth: Math.min(0.09, 4 / this.scale), lineCap: "square" });
      if (this.run.floor.solid) Object.assign(wallPen, { fillStyle: ink }).fill(this.walls);
      else wallPen.stroke(this.walls);
    }
    pen.resetTransform();
    pen.drawImage(image, 0, 0);
    pen.setTransform(screen);
  }

  // From the bottom up. Traffic has a layer for each doubling.
  #passages() {
    const { run } = this, layers = [["sealed", sizes.sealed]];
    for (let level = 0; level <= sizes.doublings; level++) layers.push(["traffic", sizes.traffic + sizes.growth * level]);
    layers.push(["trail", sizes.trail]);
    const paths = layers.map(() => new Path2D());
    run.traffic.forEach((count, passage) => {
      const layer = run.layerOf(passage), level = 1 + Math.min(sizes.doublings, Math.floor(Math.log2(count)));
      if (layer) trace(paths.at(layer === "trail" ? -1 : layer === "sealed" ? 0 : level), run.tables.passages[passage]);
    });
    for (const { behind } of this.robots) trace(paths[1], behind ?? []);
    return layers.map((layer, index) => [paths[index], ...layer]);
  }

  #nodes() {
    const { tables, time } = this.run;
    return tables.nodes.flatMap(({ point, dropped }, node) => (point && dropped !== null && dropped <= time ? [{ node, point }] : []));
  }

  // All that can be selected now, by kind: `robot`, `node`, or a `happening` that has a sign.
  choices() {
    return [...this.robots.map(({ robot, point, state }) => ({ robot, point, state })), ...this.signs.map((happening) => ({ happening, point: happening.point })), ...this.#nodes()];
  }

  pointOf(selection) {
    const robot = selection?.robot ?? selection?.happening?.robot;
    const ofRobot = this.robots.find((each) => each.robot === robot)?.point;
    return selection?.happening?.point ?? ofRobot ?? this.run.tables.nodes[selection?.node ?? selection?.happening?.node]?.point;
  }

  // What is nearest to a point on the screen. Picking again goes on to the others that are there.
  pick(x, y, selection, within = Math.max(FINGER_PX, 0.45 * this.mark * this.scale)) {
    const near = this.choices()
      .map((choice) => {
        const [screenX, screenY] = this.toScreen(choice.point);
        return { ...choice, away: Math.hypot(screenX - x, screenY - y) + (choice.state === "at the goal" ? 1 : 0) };
      })
      .filter((each) => each.away < within)
      .sort((a, b) => a.away - b.away);
    return near[(near.findIndex((each) => isSame(each, selection)) + 1) % near.length];
  }
}

export const isSame = (one, other) => ["robot", "node", "happening"].every((kind) => one[kind] === other?.[kind]);
