// This module draws a robot of the physics engine, and its scan. runs/events.py and physics/arena.py have the measures, in metres.

export const BEAMS = 120;
const BEAM_UNIT = 0.015, RADIUS = 0.105, LIDAR_AHEAD = -0.032;

function inFrameOf(ctx, { point, heading }, scale, draw) {
  ctx.save();
  ctx.translate(...point);
  ctx.rotate(((heading - 90) * Math.PI) / 180);
  ctx.scale(scale, scale);
  draw();
  ctx.restore();
}

export function drawScan(ctx, { ranges, ...pose }, cellSize, ink) {
  const rays = new Path2D(), dots = new Path2D();
  ranges.forEach((range, beam) => {
    if (!range) return;
    const angle = (-2 * Math.PI * beam) / BEAMS;
    const end = [LIDAR_AHEAD + range * BEAM_UNIT * Math.cos(angle), range * BEAM_UNIT * Math.sin(angle)];
    rays.moveTo(LIDAR_AHEAD, 0);
    rays.lineTo(...end);
    dots.rect(end[0] - 0.012, end[1] - 0.012, 0.024, 0.024);
  });
  inFrameOf(ctx, pose, 1 / cellSize, () => {
    Object.assign(ctx, { fillStyle: ink, strokeStyle: ink, lineWidth: 0.006 }).fill(dots);
    Object.assign(ctx, { globalAlpha: 0.35 }).stroke(rays);
  });
}

export const wheeledRadius = (cellSize) => RADIUS / cellSize;

export function drawWheeledRobot(ctx, robot, cellSize, colour) {
  const disc = (radius, name) => {
    ctx.fillStyle = colour(name);
    ctx.fill(new Path2D(`M${radius} 0A${radius} ${radius} 0 1 0 ${radius} 0.001z`));
  };
  inFrameOf(ctx, robot, wheeledRadius(cellSize), () => {
    disc(1, "robot");
    Object.assign(ctx, { strokeStyle: colour("ink"), lineCap: "round", lineWidth: 0.36 }).stroke(new Path2D("M-.35 .78h.7M-.35-.78h.7"));
    Object.assign(ctx, { lineWidth: 0.2 }).stroke(new Path2D("M0 0h.9"));
    disc(0.55, { waiting: "card", "backing off": "ink" }[robot.state] ?? "robot");
  });
}
