// This module loads the runs, keeps the selection, and handles the keys and buttons.

import { Clock } from "waycairn/clock.js";
import { byId, data, element, plural } from "waycairn/dom.js";
import { showFleet } from "waycairn/fleet.js";
import { onGestures } from "waycairn/gestures.js";
import { inspect } from "waycairn/inspector.js";
import { plotArrivals, showOutcome } from "waycairn/outcome.js";
import { Run } from "waycairn/run.js";
import { Scene, isSameChoice } from "waycairn/scene.js";
import { Timeline } from "waycairn/timeline.js";

const POLL_MS = 200, PAN_PX = 80;
const runs = data.runs.map((header) => new Run(header)), [{ header }] = runs;
const view = { zoom: 1, x: 0, y: 0 }, timeline = new Timeline(runs, jump, draw);
export const clock = new Clock(runs, draw);
let selection = null, ready = false;

export const scenes = runs.map((run) => {
  const canvas = element("canvas", [], { role: "img", ariaLabel: "The maze and its robots", tabIndex: 0 }), tally = element("span");
  byId("panes").append(element("figure", [element("figcaption", [element("b", run.header.label, { title: run.header.label }), tally]), canvas]));
  const scene = Object.assign(new Scene(run, canvas, view), { tally });
  onGestures(canvas, { zoom, pan, tap: (x, y) => pick(scene, x, y) });
  new ResizeObserver(draw).observe(canvas);
  return scene;
});

function captionOf({ run, robots }) {
  const { robot_count, end, words: verdict } = run.outcome;
  const countIn = (state) => `${robots.filter((robot) => robot.state === state).length} of ${plural(robot_count, "robot")}`;
  const tallies = { search: `${countIn("at the goal")} at the goal`, ferry: `${plural(run.legsDriven, "leg")} driven`, cover: `${countIn("stopped")} done` };
  const tally = tallies[run.header.task];
  if (!run.visits.size) return verdict;
  if (run.growing || clock.time < end) return tally;
  return /arrived|drove/.test(verdict) ? verdict : `${tally}. ${verdict}`;
}

function draw() {
  if (!ready) return;
  for (const scene of scenes) {
    const { run } = scene;
    run.seek(clock.time);
    scene.draw(selection?.run === run ? selection : null, timeline.hiddenKinds);
    scene.tally.textContent = captionOf(scene);
  }
  clock.draw();
  timeline.draw(clock.time, clock.end, selection);
  plotArrivals(byId("plot"), runs, clock.time, clock.end);
  inspect(selection);
  if (header.watched) showFleet(runs[0], select);
}

function showTab(name) {
  document.body.dataset.tab = name;
  for (const tab of byId("tabs").children) tab.ariaPressed = String(tab.value === name);
  draw();
}

function select(chosen, tab = "inspect") {
  selection = chosen ?? null;
  showTab(selection ? tab : document.body.dataset.tab);
  const scene = scenes.find((each) => each.run === selection?.run), point = scene?.pointOf(selection);
  const [x, y] = point ? scene.toScreen(point) : [], { clientWidth: width, clientHeight: height } = scenes[0].canvas;
  if (x < 0 || y < 0 || x > width || y > height) pan(width / 2 - x, height / 2 - y);
}

function pick(scene, x, y, within) {
  const picked = ready && scene.pick(x, y, selection?.run === scene.run ? selection : null, within);
  select(picked ? { ...picked, run: scene.run } : null);
}

function selectNext(kind, offset) {
  const all = scenes.flatMap((scene) => scene.choices().filter((each) => kind in each).map((each) => ({ ...each, run: scene.run })));
  const at = all.findIndex((each) => each.run === selection?.run && isSameChoice(each, selection));
  select(all.at((at < 0 ? Math.min(offset, 0) : at + offset) % all.length));
}

function jump({ run, event } = {}) {
  if (!event) return;
  clock.seek(event.step);
  select({ run, event }, document.body.dataset.tab === "events" ? "events" : "inspect");
}

// Zoom about the point that is `x`, `y` pixels from the middle.
function zoom(factor, x = 0, y = 0) {
  const wanted = Math.max(1, Math.min(view.zoom * factor, 2000)), shift = (view.zoom / wanted - 1) / scenes[0].scale;
  if (ready) Object.assign(view, { zoom: wanted, x: view.x + x * shift, y: view.y + y * shift });
  draw();
}

function pan(x, y) {
  if (ready) Object.assign(view, { x: view.x + x / scenes[0].scale, y: view.y + y / scenes[0].scale });
  draw();
}

const KEYS = {
  " ": () => clock.togglePlay(),
  arrowright: ({ shiftKey }) => clock.stepBy(shiftKey ? 10 : 1),
  arrowleft: ({ shiftKey }) => clock.stepBy(shiftKey ? -10 : -1),
  home: () => clock.seek(0),
  end: () => clock.toEnd(),
  e: ({ shiftKey }) => jump(timeline.adjacent(selection, clock.time, shiftKey ? -1 : 1)),
  r: ({ shiftKey }) => selectNext("robot", shiftKey ? -1 : 1),
  n: ({ shiftKey }) => selectNext("node", shiftKey ? -1 : 1),
  escape: () => select(null),
  w: () => pan(0, PAN_PX),
  a: () => pan(PAN_PX, 0),
  s: () => pan(0, -PAN_PX),
  d: () => pan(-PAN_PX, 0),
  "+": () => zoom(1.5),
  "=": () => zoom(1.5),
  "-": () => zoom(1 / 1.5),
  0: () => zoom(0),
};
// The keys work whichever control was used last, except that Space ticks a box. Enter presses a button, and ↑ and ↓ choose a speed.
const belongsToControl = ({ key, target }) => key === " " && target.matches("[type=checkbox]");
document.onkeydown = (event) => {
  const scene = scenes.find((each) => each.canvas === event.target), action = KEYS[event.key.toLowerCase()];
  if (scene && event.key === "Enter") pick(scene, scene.canvas.clientWidth / 2, scene.canvas.clientHeight / 2, Infinity);
  if (!ready || !action || event.ctrlKey || event.metaKey || event.altKey || belongsToControl(event)) return;
  event.preventDefault();
  action(event);
};
document.onkeyup = (event) => void (event.key === " " && !belongsToControl(event) && event.preventDefault());
byId("zoom-in").onclick = KEYS["+"];
byId("zoom-out").onclick = KEYS["-"];
byId("fit").onclick = KEYS[0];
byId("theme").onclick = () => {
  history.replaceState({ isDark: document.documentElement.classList.toggle("dark") }, ""); // which outlasts a reload
  draw();
};
for (const tab of byId("tabs").children) tab.onclick = () => showTab(tab.value);
document.documentElement.classList.toggle("dark", history.state?.isDark ?? matchMedia("(prefers-color-scheme: dark)").matches);
document.body.classList.toggle("watched", header.watched);
byId("maze").textContent = header.real ? `trial ${header.trial}` : header.maze;
document.title = `Waycairn: ${byId("maze").textContent}`;
for (const item of document.querySelectorAll(".bodies")) item.hidden = !runs.some((run) => run.header.bodies);
for (const item of document.querySelectorAll(".ferry")) item.hidden = !runs.some((run) => run.header.task === "ferry");
for (const item of document.querySelectorAll(".no-ferry")) item.hidden = runs.every((run) => run.header.task === "ferry");
byId("plotted").textContent = `${{ search: "Robots at the goal", ferry: "Legs driven", cover: "Robots done" }[header.task]} over time`;
byId("help").prepend(Object.assign(byId("legend").cloneNode(true), { id: "" }));
showTab(header.watched ? "fleet" : "outcome");

async function updateOf(run, index) {
  if (!data.live) return run.header.update;
  const response = await fetch(`${index}?${new URLSearchParams(run.rowCounts)}`);
  if (!response.ok) throw new Error(await response.text());
  const update = await response.json();
  if (update.live !== data.live) await new Promise(() => location.reload()); // the next trial has begun
  return update;
}

async function loadAndPoll() {
  while (true) {
    await Promise.all(runs.map(async (run, index) => run.extend(await updateOf(run, index))));
    if (!data.live) for (const run of runs) run.breakOff("Saved while under way,");
    for (const item of document.querySelectorAll(".stops")) item.hidden = !runs.some((run) => run.columns.state.includes(data.states.indexOf("stopped")));
    for (const item of document.querySelectorAll(".waits")) item.hidden = !runs.some((run) => run.header.bodies || run.eventsOfKind("wait").length);
    byId("notice").textContent = runs.map((run) => run.notice).find(Boolean) ?? "";
    if (!ready) clock.start();
    ready = true;
    clock.catchUp();
    timeline.refresh();
    showOutcome(runs);
    draw();
    document.body.dataset.loaded = clock.growing ? "part" : "all";
    if (!data.live || !(clock.growing || header.watched)) return;
    await new Promise((resume) => setTimeout(resume, POLL_MS));
  }
}

loadAndPoll().catch((error) => {
  const isGone = ready && error instanceof TypeError; // which is how a fetch fails
  if (isGone && !clock.growing && !runs[0].present) return;
  const ended = runs[0].present ? "The watcher has ended, so nothing here is up to date" : "The viewer's program has ended";
  const cause = isGone ? `${ended}. This page has the run up to ${runs[0].timeName(clock.end)}.` : error.message;
  byId("notice").textContent = ready ? cause : `This run cannot be shown: ${cause}`;
  if (!ready) return;
  for (const run of runs) {
    run.breakOff("Broken off");
    Object.assign(run, { isUnwatched: Boolean(run.present), present: null });
  }
  clock.catchUp();
  showOutcome(runs);
  draw();
});
