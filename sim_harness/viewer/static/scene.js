// Draws one run on a canvas, and finds what lies under the pointer.

import { BEYOND, OPEN, PASSAGE, SPENT, planIn, sketchIn, wayTo } from "waycairn/sketch.js";
import { drawScan, drawWheeled } from "waycairn/wheels.js";

const LASTING_FAULTS = new Set(["dead-nodes", "blocked", "wipe", "no-tag"]);
const FAULT_STEPS = 4; // how long any other fault stays in sight

export function sized(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas, ratio = devicePixelRatio;
  [canvas.width, canvas.height] = [width * ratio, height * ratio];
  const pen = canvas.getContext("2d");
  pen.scale(ratio, ratio);
  const style = getComputedStyle(canvas);
  return { pen, width, height, colour: (name) => style.getPropertyValue(`--${name}`) };
}

function trace(path, points) {
  points.forEach(([x, y], index) => (index ? path.lineTo(x, y) : path.moveTo(x, y)));
}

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
    Object.assign(this, { run, canvas, view, walls: wallsOf(run.floor), unit: run.floor.unit ?? 1, robots: [] });
  }

  #place() {
    const points = [...this.run.floor.outline, ...this.run.tables.nodes.map((node) => node.point).filter(Boolean)];
    const [left, top, right, bottom] = points.reduce(
      ([l, t, r, b], [x, y]) => [Math.min(l, x), Math.min(t, y), Math.max(r, x), Math.max(b, y)],
      points.length ? [...points[0], ...points[0]] : [0, 0, 1, 1],
    );
    const { clientWidth: width, clientHeight: height } = this.canvas, margin = this.unit;
    this.scale = this.view.zoom * Math.min(width / (right - left + margin), height / (bottom - top + margin));
    this.origin = [
      width / 2 - this.scale * ((left + right) / 2 - this.view.x),
      height / 2 - this.scale * ((top + bottom) / 2 - this.view.y),
    ];
  }

  toScreen(point) {
    return point.map((value, axis) => this.origin[axis] + this.scale * value);
  }

  draw(selection) {
    const { run, unit } = this, { pen, width, height, colour } = sized(this.canvas);
    if (!width || !height) return;
    this.#place();
    const pixel = 1 / this.scale;
    const stroke = (path, name, thickness) => {
      Object.assign(pen, { strokeStyle: colour(name), lineWidth: thickness, lineCap: "round", lineJoin: "round" });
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
    pen.save();
    pen.transform(this.scale, 0, 0, this.scale, ...this.origin);
    const screen = pen.getTransform();
    if (run.floor.solid) this.#drawWalls(pen, screen, colour("soft"));
    if (run.floor.lines) stroke(this.walls, "soft", pixel);
    for (const [path, name, thickness] of this.#passages()) stroke(path, name, Math.max(thickness * unit, pixel));
    if (selection?.robot !== undefined) stroke(this.#pathOf(selection.robot), "robot", Math.max(0.1 * unit, 1.5 * pixel));
    if (run.floor.sides) this.#drawWalls(pen, screen, colour("ink"));
    for (const [path, name, thickness, dashes = []] of this.#sketchOf(selection)) {
      pen.setLineDash(dashes.map((length) => length * unit));
      stroke(path, name, Math.max(thickness * unit, pixel));
    }
    pen.setLineDash([]);

    const nodes = run.tables.nodes.filter((node) => node.dropped !== null && node.dropped <= run.time);
    discs(nodes.map((node) => node.point), 0.1 * unit, "ink");
    for (const [letter, points, name] of [["S", run.floor.starts, "ink"], ["G", run.floor.goals, "trail"]]) {
      const radius = Math.max(0.36 * unit, 7 * pixel);
      discs(points, radius, name);
      pen.save();
      pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
      const font = `600 ${1.3 * radius * this.scale}px system-ui`;
      Object.assign(pen, { font, fillStyle: colour("card"), textAlign: "center", textBaseline: "middle" });
      for (const point of points) pen.fillText(letter, ...this.toScreen(point));
      pen.restore();
    }

    this.robots = [...run.robots.keys()].map((robot) => ({ robot, ...run.robotAt(robot) })).filter((each) => each.point);
    const shown = this.robots.filter((each) => each.state !== "at the goal"), radius = Math.max(0.22 * unit, 2.5 * pixel);
    for (const each of run.header.bodies ? [] : shown) { // a little apart, so that a crowd looks like one
      each.point = each.point.map((value, axis) => value + 0.1 * unit * Math.cos(each.robot * 2.4 - axis * Math.PI / 2));
    }
    const scan = shown.find((each) => each.robot === selection?.robot)?.scan;
    if (scan) drawScan(pen, scan, run.header.cell_size, colour("fault"));
    for (const each of shown) if (each.scan) drawWheeled(pen, each, run.header.cell_size, colour);
    const plain = shown.filter((each) => !each.scan);
    const moving = plain.filter((each) => each.state !== "lost").map((each) => each.point);
    discs(moving, radius + Math.min(0.05 * unit, 1.5 * pixel), "ink");
    discs(moving, radius, "robot");
    for (const [state, share, name] of [["waiting", 0.6, "card"], ["backing off", 0.5, "ink"]]) {
      discs(plain.filter((each) => each.state === state).map((each) => each.point), share * radius, name);
    }

    const crosses = new Path2D(), arm = Math.max(0.22 * unit, 3 * pixel);
    const inSight = (f) => f.step <= run.time && (LASTING_FAULTS.has(f.kind) || run.time < f.step + FAULT_STEPS * run.header.tick);
    const faults = run.tables.faults.filter((fault) => fault.point && fault.kind !== "lost-robots" && inSight(fault));
    for (const { point: [x, y] } of [...faults, ...shown.filter((each) => each.state === "lost")]) {
      for (const way of [arm, -arm]) trace(crosses, [[x - arm, y - way], [x + arm, y + way]]);
    }
    stroke(crosses, "fault", arm / 2);

    const chosen = run.tables.nodes[selection?.node] ?? this.robots.find((each) => each.robot === selection?.robot);
    if (chosen) {
      const ring = new Path2D();
      ring.arc(...chosen.point, Math.max(0.44 * unit, 9 * pixel), 0, 2 * Math.PI);
      stroke(ring, "accent", 2.5 * pixel);
    }
    pen.restore();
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

  #passages() {
    const { traffic, paint, tables } = this.run, levels = [0, 1, 2, 3, 4, 5];
    const layers = [["sealed", 0.5], ...levels.map((level) => ["traffic", 0.12 + 0.07 * level]), ["trail", 0.24]];
    const paths = layers.map(() => new Path2D());
    traffic.forEach((count, passage) => {
      const layer = paint[2 * passage + 1] ? 7 : paint[2 * passage] ? 0 : 1 + Math.min(5, Math.floor(Math.log2(count)));
      if (count) trace(paths[layer], tables.passages[passage]);
    });
    return layers.map((layer, index) => [paths[index], ...layer]);
  }

  // What the selected node's sketch holds, or the way that the selected robot means to go.
  #sketchOf(selection) {
    const { run, unit } = this, last = selection?.robot === undefined ? undefined : run.robotAt(selection.robot)?.last;
    const sketch = sketchIn(run, selection?.node === undefined ? run.noteOf(last)?.bytes : run.memoryOf(selection.node).note);
    if (!sketch) return [];
    const along = (legs) => legs.reduce((path, leg) => (trace(path, run.pointsOf(leg)), path), new Path2D());
    const stubs = (ends, ring = 0) => {
      const path = new Path2D();
      for (const [from, next] of ends.map((end) => run.pointsOf(end.leg)).filter((points) => points.length)) {
        const share = Math.min(0.5, (0.55 * unit) / Math.hypot(next[0] - from[0], next[1] - from[1]));
        const [x, y] = from.map((value, axis) => value + (next[axis] - value) * share);
        trace(path, [from, [x, y]]);
        if (ring) path.addPath(new Path2D(`M${x - ring * unit} ${y}a${ring * unit} ${ring * unit} 0 1 0 0-.001z`));
      }
      return path;
    };
    if (last !== undefined) {
      const { legs, end } = planIn(sketch, selection.robot);
      return [[along(legs), "sketch", 0.12, [0.12, 0.2]], [stubs(end ? [end] : [], 0.16), "sketch", 0.1]];
    }
    const ofKind = (kind) => sketch.ends.filter((end) => end.kind === kind);
    return [
      [stubs(ofKind(SPENT)), "soft", 0.06],
      [stubs(ofKind(BEYOND)), "sketch", 0.08, [0.01, 0.16]],
      [along(ofKind(PASSAGE).map((end) => end.leg)), "sketch", 0.08],
      [along(wayTo(sketch, sketch.sign)), "sketch", 0.2],
      [stubs(ofKind(OPEN), 0.16), "sketch", 0.08],
    ];
  }

  #pathOf(robot) {
    const { run } = this, path = new Path2D();
    const legs = run.robots.get(robot).slice(0, run.visitsMade(robot)).map((visit) => run.columns.came_by[visit]);
    for (const leg of new Set(legs)) if (leg >= 0) trace(path, run.tables.passages[leg >> 1]);
    return path;
  }

  // The robot or node nearest to a point on the screen. Clicking again goes on to the others that are there.
  pick(x, y, selection) {
    const nodes = this.run.tables.nodes.map((node, index) => ({ ...node, node: index }));
    const near = [...this.robots, ...nodes.filter((node) => node.dropped !== null && node.dropped <= this.run.time)]
      .map(({ robot, node, point, state }) => {
        const [screenX, screenY] = this.toScreen(point);
        return { robot, node, away: Math.hypot(screenX - x, screenY - y) + (state === "at the goal" ? 1 : 0) };
      })
      .filter((each) => each.away < Math.max(14, 0.45 * this.unit * this.scale))
      .sort((a, b) => a.away - b.away);
    const now = near.findIndex((each) => each.robot === selection?.robot && each.node === selection?.node);
    return near[(now + 1) % near.length];
  }
}
