// This module turns drags, pinches, taps and the wheel into moves about the maze.

const TAP_PX = 8, DOUBLE_TAP_MS = 300;

// `zoom` gets a factor and the pixels from the middle that stay in place, and `pan` the pixels moved.
export function onGestures(canvas, { zoom, pan, tap }) {
  const pointers = new Map();
  let moved = 0, lastTap = { ms: -Infinity };
  const fromMiddle = ([x, y]) => [x - canvas.clientWidth / 2, y - canvas.clientHeight / 2];
  const grip = () => {
    const [one, other = one] = pointers.values();
    return { middle: one.map((value, axis) => (value + other[axis]) / 2), spread: Math.hypot(one[0] - other[0], one[1] - other[1]) };
  };

  canvas.onpointerdown = (event) => {
    moved = pointers.size ? Infinity : 0;
    pointers.set(event.pointerId, [event.offsetX, event.offsetY]);
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => {
    if (!pointers.has(event.pointerId)) return;
    const before = grip();
    pointers.set(event.pointerId, [event.offsetX, event.offsetY]);
    const { middle, spread } = grip(), shift = middle.map((value, axis) => value - before.middle[axis]);
    moved += Math.hypot(...shift);
    pan(...shift);
    if (before.spread && spread) zoom(spread / before.spread, ...fromMiddle(middle));
  };
  canvas.onpointercancel = (event) => pointers.delete(event.pointerId);
  canvas.onpointerup = ({ pointerId, pointerType, offsetX: x, offsetY: y, timeStamp: ms }) => {
    if (!pointers.delete(pointerId) || moved >= TAP_PX) return;
    const isDouble = pointerType === "touch" && ms - lastTap.ms < DOUBLE_TAP_MS && Math.hypot(x - lastTap.x, y - lastTap.y) < 4 * TAP_PX;
    lastTap = { x, y, ms: isDouble ? -Infinity : ms };
    if (isDouble) zoom(2, ...fromMiddle([x, y]));
    else tap(x, y);
  };
  canvas.onwheel = (event) => {
    event.preventDefault();
    zoom(2 ** (-event.deltaY / 300), ...fromMiddle([event.offsetX, event.offsetY]));
  };
}
