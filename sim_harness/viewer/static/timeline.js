// The marks along the slider, and the list that jumps to each. Both show the kinds that are ticked.

import { byId, data, element, kindOf, render, signOf, sized } from "waycairn/dom.js";
import { whoAndWhere } from "waycairn/inspector.js";
import { countUpTo } from "waycairn/run.js";

const LISTED = 200, THUMB_PX = 16;
const LANES = [["trail", (kind) => kind === "touch" || kind === "arrival"], ["accent", (kind) => kind === "back-off"], ["fault", () => true]];
const laneOf = (kind) => LANES.findIndex(([, has]) => has(kind));

export class Timeline {
  hidden = new Set();
  #edition = 0;
  #first = 0; // of those listed
  #drawn;

  constructor(runs, jump, redraw) {
    Object.assign(this, { runs, jump, redraw });
    byId("marks").onclick = ({ offsetX, target }) => {
      const step = ((offsetX - THUMB_PX / 2) / (target.clientWidth - THUMB_PX)) * this.end, after = this.#countUpTo(step);
      const [nearest] = this.shown.slice(Math.max(after - 1, 0), after + 1).sort((a, b) => Math.abs(a.step - step) - Math.abs(b.step - step));
      if (nearest) jump(nearest);
    };
  }

  // After the runs have grown, or a kind has been ticked.
  refresh() {
    const all = this.runs.flatMap((run) => run.happenings.map((happening) => ({ run, happening, step: happening.step })));
    const counts = new Map(Object.keys(data.kinds).map((kind) => [kind, 0]));
    for (const { happening } of all) counts.set(happening.kind, (counts.get(happening.kind) ?? 0) + 1);
    this.kinds = [...counts].filter(([, count]) => count);
    this.shown = all.filter((each) => !this.hidden.has(each.happening.kind)).sort((a, b) => a.step - b.step);
    this.#edition = [this.shown.length, ...this.hidden, ...this.runs.map((run) => run.edition)].join();
    render(byId("kinds"), this.kinds, () => this.kinds.map(([kind, count]) => this.#checkbox(kind, count)));
    const faults = this.kinds.map(([kind]) => kind).filter((kind) => kindOf(kind).is_fault);
    for (const list of document.querySelectorAll(".faults")) {
      render(list, faults, () => faults.map((kind) => element("li", [signOf(kind), kindOf(kind).name], { title: kindOf(kind).meaning })));
    }
  }

  #checkbox(kind, count) {
    const onchange = ({ target }) => {
      this.hidden[target.checked ? "delete" : "add"](kind);
      this.refresh();
      this.redraw();
    };
    const box = element("input", [], { type: "checkbox", checked: !this.hidden.has(kind), value: kind, onchange });
    return element("label", [box, signOf(kind), `${kindOf(kind).name} (${count})`], { title: kindOf(kind).meaning });
  }

  #countUpTo(time) {
    return countUpTo(this.shown, (each) => each.step, time);
  }

  // The one after or before the selected happening, or else from or before this time.
  beside(selection, time, way) {
    const at = this.shown.findIndex((each) => each.happening === selection?.happening && each.step === time);
    return at >= 0 ? this.shown[at + way] : way > 0 ? this.shown.find((each) => each.step >= time) : this.shown.findLast((each) => each.step < time);
  }

  draw(time, end) {
    this.end = end;
    this.#drawMarks();
    const passed = this.#countUpTo(time), list = byId("happenings");
    if (!list.checkVisibility()) return;
    if (passed < this.#first + 10 || passed > this.#first + LISTED - 10) this.#first = Math.max(0, Math.min(passed - LISTED / 2, this.shown.length - LISTED));
    render(list, [this.#edition, this.#first], () => this.shown.slice(this.#first, this.#first + LISTED).map((each) => this.#item(each)));
    [...list.children].forEach((item, index) => item.classList.toggle("ahead", this.#first + index >= passed));
    byId("more").textContent = this.shown.length > LISTED ? `These are the ${LISTED} nearest to this moment, of ${this.shown.length.toLocaleString("en")}.` : this.shown.length ? "" : "Nothing so far.";
  }

  #item(each) {
    const { run, happening } = each, which = this.runs[1] ? ` (${this.runs.indexOf(run) ? "second" : "first"} run)` : "";
    const words = [kindOf(happening.kind).name, whoAndWhere(run, happening)].filter(Boolean).join(": ") + which;
    return element("li", element("button", [element("time", run.timeName(happening.step)), signOf(happening.kind), words], { onclick: () => this.jump(each) }));
  }

  #drawMarks() {
    const canvas = byId("marks"), key = [this.#edition, this.end, canvas.clientWidth, document.documentElement.className].join();
    if (key === this.#drawn) return;
    this.#drawn = key;
    const { pen, width, height, colour } = sized(canvas), lane = height / LANES.length, colours = LANES.map(([name]) => colour(name));
    for (const { step, happening } of this.shown) {
      pen.fillStyle = colours[laneOf(happening.kind)];
      pen.fillRect(THUMB_PX / 2 + ((width - THUMB_PX) * step) / (this.end || 1) - 1, laneOf(happening.kind) * lane, 2, lane - 1);
    }
  }
}
