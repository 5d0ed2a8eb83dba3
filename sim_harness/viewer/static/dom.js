// These helpers build the page's elements and canvases. Everything from a run goes into the page as text, never as markup.

export const byId = (id) => document.getElementById(id);
export const data = JSON.parse(byId("data").textContent);
export const kindOf = (name) => (Object.hasOwn(data.kinds, name) ? data.kinds[name] : data.kinds.unknown);

export function element(tag, content = [], properties = {}) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...[content].flat());
  return made;
}

export const between = (start, end, share) => start.map((from, axis) => from + (end[axis] - from) * share);
export const softText = (text, properties) => element("p", text, { className: "soft", ...properties });
export const capitalise = (text) => text[0].toUpperCase() + text.slice(1);
export const plural = (number, thing) => `${number.toLocaleString("en")} ${thing}${number === 1 ? "" : "s"}`;
export const formatNumber = (number) => number.toLocaleString("en", number < 1000 ? { maximumSignificantDigits: 4 } : { maximumFractionDigits: 0 });

export function table(id, [head, ...rows]) {
  const row = (tag, [name, ...cells]) => element("tr", [name instanceof Node ? name : element("th", name), ...cells.map((cell) => element(tag, cell))]);
  return element("table", [row("th", head), ...rows.map((each) => row("td", each))], { id });
}

export function iconOf(name) {
  const [svg, path] = ["svg", "path"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  svg.setAttribute("viewBox", "-1.3 -1.3 2.6 2.6");
  svg.setAttribute("class", kindOf(name).is_fault ? "icon fault" : `icon ${name}`);
  path.setAttribute("d", kindOf(name).icon.map((line) => `M${line.join(" ")}`).join(""));
  svg.append(path);
  return svg;
}

// Bring the panel up to date if `key` has changed.
export function renderIfChanged(panel, key, content) {
  if (panel.shown !== JSON.stringify(key)) patch(Object.assign(panel, { shown: JSON.stringify(key) }), content());
}

// Make the parent's children like the fresh ones, but keep its elements, so that a click, the focus or a tooltip outlasts
// an update. An element is matched by its `identity` if it has one, and else by its position.
function patch(parent, fresh) {
  const identities = new Map([...parent.childNodes].map((child, index) => [child.identity ?? index, child]));
  const wanted = fresh.map((child, index) => {
    const old = identities.get(child.identity ?? index);
    if (old?.nodeName !== child.nodeName || child.nodeType === Node.TEXT_NODE) return old?.isEqualNode(child) ? old : child;
    for (const name of old.getAttributeNames()) if (!child.hasAttribute(name)) old.removeAttribute(name);
    for (const { name, value } of child.attributes) old.setAttribute(name, value);
    patch(Object.assign(old, { onclick: child.onclick }), [...child.childNodes]);
    return old;
  });
  const kept = new Set(wanted);
  for (const child of [...parent.childNodes]) if (!kept.has(child)) child.remove();
  wanted.forEach((child, index) => parent.childNodes[index] === child || parent.insertBefore(child, parent.childNodes[index] ?? null));
}

// Clear the canvas and fit it to its size on the screen. `colour` looks up a colour of the theme by name.
export function resetCanvas(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  const ctx = Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio }).getContext("2d");
  ctx.scale(devicePixelRatio, devicePixelRatio);
  const style = getComputedStyle(canvas);
  return { ctx, width, height, colour: (name) => style.getPropertyValue(`--${name}`) };
}

export function trace(path, points) {
  points.forEach(([x, y], index) => (index ? path.lineTo(x, y) : path.moveTo(x, y)));
  return path;
}
