// The Inspect tab describes the selected node, robot or event, and says what its terms mean.

import { byId, capitalise, data, element, kindOf, renderIfChanged, iconOf, plural, softText, table } from "waycairn/dom.js";
import { causeOf, factsOf } from "waycairn/event_words.js";
import { memoryOf, noteOf, writesOf } from "waycairn/memory.js";
import { OPEN, sketchIn } from "waycairn/sketch.js";

const INFINITE_MARK = 2 ** 50; // infinity for a mark, as in policies/interface.py
const TERMS = {
  N: "How many times robots have left by this exit",
  γ: "Minus how many of those times the robot came back to this node",
  Q: "γ divided by N: 0 if nobody has come back, and −1 if all have",
  r: "−1 at the exit by which this robot last left this node",
  e: "1 at the exit that it takes now",
  traffic_hold: "How many more robots are to be kept out, because others are in the way",
};
const UNEXPLAINED = "A mark of the policy's own";

const formatValue = (value) => (value >= INFINITE_MARK ? "∞" : String(+value.toFixed(3)));
const lookUp = (table, name) => (Object.hasOwn(table, name) ? table[name] : undefined);

// A description makes the elements for one selection, and gathers in `terms` each term that they use, with its meaning.
class Description {
  terms = new Map();

  constructor(run) {
    this.run = run;
  }

  #term(name, of) {
    const meaning = lookUp(this.run.header.meanings[of], name) ?? lookUp(TERMS, name) ?? UNEXPLAINED;
    this.terms.set(of === "node" ? `${name} (node)` : name, meaning);
    return meaning;
  }

  #table(id, labels, rows) {
    const named = rows.map(([name, ...cells]) => [element("th", name, { title: this.#term(name, "exit") }), ...cells.map((cell) => (cell === undefined ? "" : formatValue(cell)))]);
    return table(id, [["exit", ...labels.map((label) => this.run.exitName(label))], ...named]);
  }

  #nodeMarks(id, marks) {
    const parts = [...marks].sort().map(([name, value]) => element("span", `${name}\u00a0${formatValue(value)}`, { title: this.#term(name, "node") }));
    return parts.length ? [element("p", parts.flatMap((part, index) => [index ? ", " : "Node: ", part]), { id: `${id}-marks` })] : [];
  }

  #memory(id, { exits, marks }) {
    const labels = [...exits.keys()].sort((a, b) => a - b), columns = labels.map((label) => exits.get(label));
    const names = [...new Set(columns.flatMap((exit) => [...exit.marks.keys()]))].sort();
    if (!labels.length) return [softText("Nothing stored yet.")];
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
    if (!sketch) return [element("p", `Note: ${plural(note.length, "byte")}.`, { id: "note" })];
    const open = plural(sketch.ends.filter((end) => end.kind === OPEN).length, "open exit");
    const route = sketch.target === undefined ? "" : ` The thick line leads ${sketch.hasGoal ? "to" : "toward"} the goal.`;
    this.terms.set("sketch", "Purple lines are known passages, rings are open exits, and dots lead off the sketch. Grey stubs have nothing behind them");
    return [element("p", `Its sketch, in purple, has ${plural(sketch.nodes.length, "node")} and ${open}.${route}`, { id: "note" })];
  }

  node(number) {
    const { run } = this, node = run.tables.nodes[number], memory = memoryOf(run, number);
    const faults = run.events.filter((each) => each.node === number && each.step <= run.time && kindOf(each.kind).is_fault);
    return [
      element("h2", `Node ${node.eui64}`),
      softText(node.name ? `${node.name}, at ${node.place}.` : `At ${node.place}, first reached at ${run.timeName(node.met_at)}.`),
      ...this.#memory("memory", memory),
      ...this.#note(memory.note),
      ...(faults.length ? [softText(`Faults here so far: ${[...new Set(faults.map((each) => kindOf(each.kind).name))].join(", ")}.`)] : []),
      ...(memory.uncounted ? [softText(`Not shown: ${plural(memory.uncounted, "visit")} that it did not acknowledge, or has lost.`)] : []),
    ];
  }

  robot(robot) {
    const { run } = this, now = run.robotAt(robot), { state, lastVisit: visit } = now ?? {};
    const title = element("h2", run.header.names ? run.robotName(robot) : capitalise(run.robotName(robot)));
    if (!state) return [title, softText("It has not set off yet.")];
    const { step, node, answered, acknowledged, exits, left, returned } = run.columns;
    const labels = run.tables.exit_lists[exits[visit]], writes = [...writesOf(run, visit)], received = memoryOf(run, node[visit], visit);
    const sent = (label, name) => writes.find((write) => write[0] === label && write[1] === name)?.[2];
    const names = [...new Set(writes.filter(([label]) => label >= 0).map(([, name]) => name))].sort();
    const rows = [
      ["r", ...labels.map((label) => (label === returned[visit] ? -1 : 0))],
      ["e", ...labels.map((label) => (left[visit] < 0 ? undefined : +(label === left[visit])))],
      ...names.map((name) => [name, ...labels.map((label) => sent(label, name))]),
    ];
    const faults = run.events.filter((each) => each.robot === robot && each.step >= step[visit] && each.step <= run.time && kindOf(each.kind).is_fault);
    const where = `${run.nodeName(run.placeOf(visit))}, at ${run.timeName(step[visit])}`;
    return [
      title,
      element("p", explainMove(run, visit, received, faults.find((each) => each.kind === "wrong-turn")), { id: "why" }),
      softText(`That was at ${where}, on its visit number ${run.visitsMade(robot)}.${explainEntry(run, visit)}`, { id: "visit" }),
      element("p", explainState(run, now), { id: "state" }),
      ...faults.map((each) => element("p", [iconOf(each.kind), `${capitalise(kindOf(each.kind).name)}: ${factsOf(run, each)}.`], { title: kindOf(each.kind).meaning })),
      ...(left[visit] >= 0 && sketchIn(run, noteOf(run, visit)?.bytes) ? [softText("Its plan is in purple. A ring is the open exit that it is heading for, or has taken.")] : []),
      element("h3", run.placeOf(visit) !== node[visit] ? `Received, from the node at ${run.nodeName(node[visit])}` : "Received"),
      ...(answered[visit] ? this.#memory("received", received) : [softText("No answer.")]),
      element("h3", acknowledged[visit] ? "Sent" : "Sent, and not acknowledged"),
      this.#table("sent", labels, rows),
      ...this.#nodeMarks("sent", writes.filter(([label]) => label < 0).map(([, name, value]) => [name, value])),
    ];
  }

  event(event) {
    const { name, meaning } = kindOf(event.kind);
    const words = event.kind === "unwell" ? event.detail : meaning, facts = [capitalise(this.run.timeName(event.step)), factsOf(this.run, event)];
    return [element("h2", [iconOf(event.kind), capitalise(name)]), element("p", words), softText(`${facts.filter(Boolean).join(": ")}.`)];
  }
}

// Say what a robot is doing now. A wait, a back-off and a loss each have an event, which says where and since when.
function explainState(run, { robot, state, isHomeward }) {
  const kind = { waiting: "wait", "backing off": "back-off", lost: "lost-robots" }[state];
  const event = run.events.findLast((each) => each.kind === kind && each.robot === robot && each.step <= run.time);
  const bound = run.header.task === "ferry" ? `, bound for ${isHomeward ? "its start" : "the goal"}` : "";
  if (!event) return `It is ${state}${bound}.`;
  const place = event.place ?? run.nodeName(event.node), cause = causeOf(run, event), since = `since ${run.timeName(event.step)}`;
  if (state === "lost") return `It is lost ${event.place ? "at" : "after"} ${place}, ${since}.`;
  return `It has been ${state} ${state === "waiting" ? "at" : "from"} ${place} ${since}${cause ? `, ${cause}` : ""}${bound}.`;
}

function explainEntry(run, visit) {
  const entry = run.columns.entry[visit];
  return entry < 0 || run.columns.blocked[visit] ? "" : ` It came in by ${run.exitInWords(entry)}.`;
}

function explainMove(run, visit, received, wrongTurn) {
  const { reason, left, entry, exits, blocked } = run.columns, given = run.tables.texts[reason[visit]], label = left[visit];
  const isUntried = (each) => each !== entry[visit] && !received.exits.get(each)?.n && !received.exits.get(each)?.marks.has("rank");
  const isOnly = given === "untried" && run.tables.exit_lists[exits[visit]].filter(isUntried).join() === String(label);
  const words = isOnly ? "the only untried exit" : (lookUp(data.reasons, given) ?? given);
  const verb = wrongTurn ? "meant to leave" : "left";
  let sentence = label < 0 ? "stayed here" : `${verb} ${run.exitPhrase(label)}`;
  if (blocked[visit]) sentence = `came back blocked, and ${sentence}`;
  if (words) sentence += `: ${words}`;
  if (wrongTurn) sentence += `. It left ${run.exitPhrase(wrongTurn.exit)} instead`;
  return `${capitalise(sentence)}.`;
}

export function inspect(selection) {
  const description = new Description(selection?.run), kind = ["robot", "event", "node"].find((each) => selection?.[each] !== undefined);
  const content = kind ? description[kind](selection[kind]) : [element("h2", "Inspector"), softText("Select a robot, a node or a fault on the maze. Select again for the next one there.")];
  renderIfChanged(byId("inspector"), content.map((part) => part.textContent), () => content);
  byId("meanings").hidden = !description.terms.size;
  renderIfChanged(byId("terms"), [...description.terms], () => [...description.terms].flatMap(([name, meaning]) => [element("dt", name), element("dd", meaning)]));
}
