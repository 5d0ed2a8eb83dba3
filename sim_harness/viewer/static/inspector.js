// The panel that describes the chosen node or robot. Everything from the run goes in as text, never as markup.

import { ACKNOWLEDGED, ANSWERED } from "waycairn/run.js";
import { OPEN, sketchIn } from "waycairn/sketch.js";

const FAR = 2 ** 50; // infinity for a mark, as in policies/interface.py

export function element(tag, content = [], properties = {}) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...[content].flat());
  return made;
}

const soft = (text) => element("p", text, { className: "soft" });
const shown = (value) => (value === undefined ? "" : value >= FAR ? "∞" : String(+value.toFixed(3)));

function table(id, labels, rows) {
  const row = (tag, [name, ...cells]) => element("tr", [element("th", name), ...cells.map((cell) => element(tag, shown(cell)))]);
  return element("table", [row("th", ["exit", ...labels]), ...rows.map((each) => row("td", each))], { id });
}

function memoryView(id, { exits, marks }) {
  const labels = [...exits.keys()].sort((a, b) => a - b), columns = labels.map((label) => exits.get(label));
  const names = [...new Set(columns.flatMap((exit) => [...exit.marks.keys()]))].sort();
  if (!labels.length) return [soft("Nothing stored yet.")];
  const rows = [
    ["N", ...columns.map((exit) => exit.n)],
    ["γ", ...columns.map((exit) => exit.gamma)],
    ["Q", ...columns.map((exit) => (exit.n ? exit.gamma / exit.n : 0))],
    ...names.map((name) => [name, ...columns.map((exit) => exit.marks.get(name))]),
  ];
  return [table(id, labels, rows), ...nodeMarks(id, marks)];
}

function nodeMarks(id, marks) {
  const text = [...marks].map(([name, value]) => `${name}\u00a0${shown(value)}`).sort().join(", ");
  return text ? [element("p", `Node: ${text}`, { id: `${id}-marks` })] : [];
}

function noteView(run, note) {
  if (!note?.length) return [];
  const sketch = sketchIn(run, note);
  if (!sketch) return [element("p", `Note: ${note.length} bytes.`, { id: "note" })];
  const open = sketch.ends.filter((end) => end.kind === OPEN).length;
  const sign = sketch.sign === undefined ? "" : ` The thick line leads ${sketch.hasGoal ? "to" : "toward"} the goal.`;
  const counts = `Sketch, in purple: ${sketch.nodes.length} nodes, and ${open} exits that are still open (rings).`;
  return [element("p", counts + sign, { id: "note" })];
}

function nodeView(run, number) {
  const node = run.tables.nodes[number], memory = run.memoryOf(number);
  const faults = new Set(run.tables.faults.filter((f) => f.node === number && f.step <= run.time).map((f) => f.kind));
  return [
    element("h2", `Node ${node.eui64}`),
    soft(`At ${node.place}, first reached at step ${shown(node.dropped)}.`),
    ...memoryView("memory", memory),
    ...noteView(run, memory.note),
    ...(faults.size ? [soft(`Faults here: ${[...faults].join(", ")}.`)] : []),
    ...(memory.unsure ? [soft(`Not shown: ${memory.unsure} visits that it did not acknowledge, or has lost.`)] : []),
  ];
}

function robotView(run, robot) {
  const { state, last } = run.robotAt(robot) ?? {}, title = element("h2", `Robot ${robot}`);
  if (!state) return [title, soft("Not released yet.")];
  const { step, node, flags, exits, left, returned } = run.columns;
  const labels = run.tables.exit_lists[exits[last]], writes = [...run.writes(last)];
  const written = (label, name) => writes.find((write) => write[0] === label && write[1] === name)?.[2];
  const names = [...new Set(writes.filter(([label]) => label >= 0).map(([, name]) => name))].sort();
  const rows = [
    ["r", ...labels.map((label) => (label === returned[last] ? -1 : 0))],
    ["e", ...labels.map((label) => (left[last] < 0 ? undefined : +(label === left[last])))],
    ...names.map((name) => [name, ...labels.map((label) => written(label, name))]),
  ];
  const place = run.tables.nodes[node[last]].place;
  return [
    title,
    soft(`It is ${state}, after ${run.visitsMade(robot)} visits. The last was at ${place}, step ${shown(step[last])}.`),
    ...(sketchIn(run, run.noteOf(last)?.bytes) ? [element("p", "The dashed purple line is its plan.")] : []),
    element("h3", "Received"),
    ...(flags[last] & ANSWERED ? memoryView("received", run.memoryOf(node[last], last)) : [soft("No answer.")]),
    element("h3", flags[last] & ACKNOWLEDGED ? "Sent" : "Sent, and not acknowledged"),
    table("sent", labels, rows),
    ...nodeMarks("sent", writes.filter(([label]) => label < 0).map(([, name, value]) => [name, value])),
  ];
}

export function inspect(panel, selection) {
  if (!selection) panel.replaceChildren(element("h2", "Inspector"), soft("Click a node or a robot. Click again for the next one there."));
  else if (selection.robot === undefined) panel.replaceChildren(...nodeView(selection.run, selection.node));
  else panel.replaceChildren(...robotView(selection.run, selection.robot));
}
