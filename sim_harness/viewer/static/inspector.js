// The panel that describes the selected node, robot or happening, and says what its terms mean.

import { byId, capital, data, element, kindOf, render, signOf, soft, table } from "waycairn/dom.js";
import { memoryOf, noteOf, writesOf } from "waycairn/memory.js";
import { ACKNOWLEDGED, ANSWERED, BLOCKED } from "waycairn/run.js";
import { OPEN, sketchIn } from "waycairn/sketch.js";

const FAR = 2 ** 50; // infinity for a mark, as in policies/interface.py
const TERMS = {
  N: "How many times robots have left by this exit",
  γ: "Minus how many of those times the robot came back to this node",
  Q: "γ divided by N: 0 if nobody has come back, and −1 if all have",
  r: "−1 at the exit by which this robot last left this node",
  e: "1 at the exit that it takes now",
  traffic_hold: "How many more robots are to be kept out, because others are in the way",
};
const UNEXPLAINED = "A mark of the policy's own";

const shown = (value) => (value === undefined ? "" : value >= FAR ? "∞" : String(+value.toFixed(3)));
const own = (table, name) => (Object.hasOwn(table, name) ? table[name] : undefined);
const count = (number, thing) => `${number} ${thing}${number === 1 ? "" : "s"}`;

// What it shows goes into `terms`, with its meaning.
class View {
  terms = new Map();

  constructor(run) {
    this.run = run;
  }

  #term(name, of) {
    const meaning = own(this.run.header.meanings[of], name) ?? own(TERMS, name) ?? UNEXPLAINED;
    this.terms.set(of === "node" ? `${name} (node)` : name, meaning);
    return meaning;
  }

  #table(id, labels, rows) {
    const named = rows.map(([name, ...cells]) => [element("th", name, { title: this.#term(name, "exit") }), ...cells.map(shown)]);
    return table(id, [["exit", ...labels.map((label) => this.run.compassOf(label) ?? String(label))], ...named]);
  }

  #nodeMarks(id, marks) {
    const parts = [...marks].sort().map(([name, value]) => element("span", `${name}\u00a0${shown(value)}`, { title: this.#term(name, "node") }));
    return parts.length ? [element("p", parts.flatMap((part, index) => [index ? ", " : "Node: ", part]), { id: `${id}-marks` })] : [];
  }

  #memory(id, { exits, marks }) {
    const labels = [...exits.keys()].sort((a, b) => a - b), columns = labels.map((label) => exits.get(label));
    const names = [...new Set(columns.flatMap((exit) => [...exit.marks.keys()]))].sort();
    if (!labels.length) return [soft("Nothing stored yet.")];
    const rows = [
      ["N", ...columns.map((exit) => exit.n)],
      ["γ", ...columns.map((exit) => exit.gamma)],
      ["Q", ...columns.map((exit) => (exit.n ? exit.gamma / exit.n : 0))],
      ...names.map((name) => [name, ...columns.map((exit) => exit.marks.get(name))]),
    ];
    return [this.#table(id, labels, rows), ...this.#nodeMarks(id, marks)];
  }

  #note(note) {
    if (!note?.length) return [];
    const sketch = sketchIn(this.run, note);
    if (!sketch) return [element("p", `Note: ${count(note.length, "byte")}.`, { id: "note" })];
    const open = count(sketch.ends.filter((end) => end.kind === OPEN).length, "open exit");
    const sign = sketch.sign === undefined ? "" : ` The thick line leads ${sketch.hasGoal ? "to" : "toward"} the goal.`;
    this.terms.set("sketch", "Purple lines are known passages, rings are open exits, and dots lead off the sketch. Grey stubs have nothing behind them");
    return [element("p", `Its sketch, in purple, has ${count(sketch.nodes.length, "node")} and ${open}.${sign}`, { id: "note" })];
  }

  node(number) {
    const { run } = this, node = run.tables.nodes[number], memory = memoryOf(run, number);
    const faults = run.happenings.filter((each) => each.node === number && each.step <= run.time && kindOf(each.kind).is_fault);
    return [
      element("h2", `Node ${node.eui64}`),
      soft(node.name ? `${node.name}, at ${node.place}.` : `At ${node.place}, first reached at ${run.timeName(node.dropped)}.`),
      ...this.#memory("memory", memory),
      ...this.#note(memory.note),
      ...(faults.length ? [soft(`Faults here so far: ${[...new Set(faults.map((each) => kindOf(each.kind).name))].join(", ")}.`)] : []),
      ...(memory.unsure ? [soft(`Not shown: ${count(memory.unsure, "visit")} that it did not acknowledge, or has lost.`)] : []),
    ];
  }

  robot(robot) {
    const { run } = this, { state, last } = run.robotAt(robot) ?? {}, title = element("h2", capital(run.robotName(robot)));
    if (run.header.names) title.textContent = run.robotName(robot);
    if (!state) return [title, soft("It has not set off yet.")];
    const { step, node, flags, exits, left, returned } = run.columns;
    const labels = run.tables.exit_lists[exits[last]], writes = [...writesOf(run, last)], received = memoryOf(run, node[last], last);
    const sent = (label, name) => writes.find((write) => write[0] === label && write[1] === name)?.[2];
    const names = [...new Set(writes.filter(([label]) => label >= 0).map(([, name]) => name))].sort();
    const rows = [
      ["r", ...labels.map((label) => (label === returned[last] ? -1 : 0))],
      ["e", ...labels.map((label) => (left[last] < 0 ? undefined : +(label === left[last])))],
      ...names.map((name) => [name, ...labels.map((label) => sent(label, name))]),
    ];
    const mishaps = run.happenings.filter((each) => each.robot === robot && each.step >= step[last] && each.step <= run.time && kindOf(each.kind).is_fault);
    const where = `${run.nodeName(run.placeOf(last))}, at ${run.timeName(step[last])}`;
    return [
      title,
      element("p", why(run, last, received, mishaps.find((each) => each.kind === "wrong-turn")), { id: "why" }),
      ...mishaps.map((each) => element("p", [signOf(each.kind), kindOf(each.kind).meaning])),
      soft(`It is ${state}, after ${count(run.visitsMade(robot), "visit")}. The last was at ${where}.`),
      ...(left[last] >= 0 && sketchIn(run, noteOf(run, last)?.bytes) ? [soft("Its plan is in purple. A ring is the open exit that it is heading for, or has taken.")] : []),
      element("h3", run.astray.has(last) ? `Received, from the node at ${run.nodeName(node[last])}` : "Received"),
      ...(flags[last] & ANSWERED ? this.#memory("received", received) : [soft("No answer.")]),
      element("h3", flags[last] & ACKNOWLEDGED ? "Sent" : "Sent, and not acknowledged"),
      this.#table("sent", labels, rows),
      ...this.#nodeMarks("sent", writes.filter(([label]) => label < 0).map(([, name, value]) => [name, value])),
    ];
  }

  happening(happening) {
    const { name, meaning } = kindOf(happening.kind);
    const words = happening.kind === "unwell" ? happening.detail : meaning, facts = [capital(this.run.timeName(happening.step)), whoAndWhere(this.run, happening)];
    return [element("h2", [signOf(happening.kind), capital(name)]), element("p", words), soft(`${facts.filter(Boolean).join(": ")}.`)];
  }
}

export function whoAndWhere(run, { robot, node }) {
  return [robot !== null && run.robotName(robot), node !== null && `at ${run.nodeName(node)}`].filter(Boolean).join(" ");
}

function why(run, visit, received, wrongTurn) {
  const { reason, left, entry, exits, flags } = run.columns, given = run.tables.texts[reason[visit]], label = left[visit];
  const isUntried = (each) => each !== entry[visit] && !received.exits.get(each)?.n && !received.exits.get(each)?.marks.has("rank");
  const isOnly = given === "untried" && run.tables.exit_lists[exits[visit]].filter(isUntried).join() === String(label);
  const words = isOnly ? "the only untried exit" : (own(data.reasons, given) ?? given);
  const deed = label < 0 ? "stayed here" : `${wrongTurn ? "meant to leave" : "left"} ${run.wayOut(label)}`;
  return `${capital(`${flags[visit] & BLOCKED ? "came back blocked, and " : ""}${deed}`)}${words ? `: ${words}` : ""}.${wrongTurn ? ` It left ${run.wayOut(+wrongTurn.detail)} instead.` : ""}`;
}

export function inspect(selection) {
  const view = new View(selection?.run), kind = ["robot", "happening", "node"].find((each) => selection?.[each] !== undefined);
  const content = kind ? view[kind](selection[kind]) : [element("h2", "Inspector"), soft("Select a robot, a node or a fault on the maze. Select again for the next one there.")];
  render(byId("inspector"), content.map((part) => part.textContent), () => content);
  byId("meanings").hidden = !view.terms.size;
  render(byId("terms"), [...view.terms], () => [...view.terms].flatMap(([name, meaning]) => [element("dt", name), element("dd", meaning)]));
}
