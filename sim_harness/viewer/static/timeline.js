// The timeline marks events along the slider, and lists them in the Events tab. Both show the kinds that are ticked.

import { byId, data, element, kindOf, renderIfChanged, iconOf, resetCanvas } from "waycairn/dom.js";
import { factsOf } from "waycairn/event_words.js";
import { countUpTo } from "waycairn/run.js";

const MAX_LISTED = 200, THUMB_PX = 16;
const LANE_COLOURS = ["trail", "accent", "fault"], LANES = new Map([["touch", 0], ["arrival", 0], ["done", 0], ["wait", 1], ["held-up", 1], ["back-off", 1]]);
const laneOf = (kind) => LANES.get(kind) ?? 2;

export class Timeline {
  hiddenKinds = new Set();
  #listKey = 0;
  #firstListed = 0;
  #drawnKey;
  #followed;

  constructor(runs, jump, redraw) {
    Object.assign(this, { runs, jump, redraw });
    byId("marks").onclick = ({ offsetX, target }) => {
      const step = ((offsetX - THUMB_PX / 2) / (target.clientWidth - THUMB_PX)) * this.end, after = this.#countUpTo(step);
      const [nearest] = this.shown.slice(Math.max(after - 1, 0), after + 1).sort((a, b) => Math.abs(a.step - step) - Math.abs(b.step - step));
      if (nearest) jump(nearest);
    };
  }

  // Call this after the runs have grown, or a kind has been ticked.
  refresh() {
    const all = this.runs.flatMap((run) => run.events.map((event) => ({ run, event, step: event.step })));
    const counts = new Map(Object.keys(data.kinds).map((kind) => [kind, 0]));
    for (const { event } of all) counts.set(event.kind, (counts.get(event.kind) ?? 0) + 1);
    this.kinds = [...counts].filter(([, count]) => count);
    this.shown = all.filter((each) => !this.hiddenKinds.has(each.event.kind)).sort((a, b) => a.step - b.step);
    this.#listKey = [this.shown.length, ...this.hiddenKinds, ...this.runs.map((run) => run.generation)].join();
    renderIfChanged(byId("kinds"), this.kinds, () => this.kinds.map(([kind, count]) => this.#checkbox(kind, count)));
    const faults = this.kinds.map(([kind]) => kind).filter((kind) => kindOf(kind).is_fault || kind === "close" || kind === "open");
    for (const list of document.querySelectorAll(".faults")) {
      renderIfChanged(list, faults, () => faults.map((kind) => element("li", [iconOf(kind), kindOf(kind).name], { title: kindOf(kind).meaning })));
    }
  }

  #checkbox(kind, count) {
    const onchange = ({ target }) => {
      this.hiddenKinds[target.checked ? "delete" : "add"](kind);
      this.refresh();
      this.redraw();
    };
    const box = element("input", [], { type: "checkbox", checked: !this.hiddenKinds.has(kind), value: kind, onchange });
    return element("label", [box, iconOf(kind), `${kindOf(kind).name} (${count})`], { title: kindOf(kind).meaning, identity: kind });
  }

  #countUpTo(time) {
    return countUpTo(this.shown, (each) => each.step, time);
  }

  // Return the event after (`offset` 1) or before (-1) the selected one, or else after or before this time.
  adjacent(selection, time, offset) {
    const at = this.shown.findIndex((each) => each.event === selection?.event && each.step === time);
    if (at >= 0) return this.shown[at + offset];
    return offset > 0 ? this.shown.find((each) => each.step >= time) : this.shown.findLast((each) => each.step < time);
  }

  draw(time, end, selection) {
    this.end = end;
    this.#drawMarks();
    const passed = this.#countUpTo(time), list = byId("event-list");
    if (!list.checkVisibility()) return void (this.#followed = null);
    if (passed < this.#firstListed + 10 || passed > this.#firstListed + MAX_LISTED - 10) this.#firstListed = Math.max(0, Math.min(passed - MAX_LISTED / 2, this.shown.length - MAX_LISTED));
    renderIfChanged(list, [this.#listKey, this.#firstListed], () => this.shown.slice(this.#firstListed, this.#firstListed + MAX_LISTED).map((each) => this.#item(each)));
    const items = [...list.children], selected = items.find((item) => item.identity === selection?.event);
    items.forEach((item, index) => {
      item.classList.toggle("ahead", this.#firstListed + index >= passed);
      item.classList.toggle("selected", item === selected);
    });
    this.#follow(selected && selection.event.step === time ? selected : items[Math.max(0, passed - 1 - this.#firstListed)]);
    byId("more").textContent = this.shown.length ? "" : "Nothing so far.";
    if (this.shown.length > MAX_LISTED) byId("more").textContent = `These are the ${MAX_LISTED} nearest to this moment, of ${this.shown.length.toLocaleString("en")}.`;
  }

  // Scroll the list when the present has moved on to another item, but not under a pointer that may be about to click.
  #follow(item) {
    const panel = byId("panels"), isAimedAt = matchMedia("(hover: hover)").matches && byId("event-list").matches(":hover");
    if (!item || item === this.#followed || isAimedAt) return;
    this.#followed = item;
    const { top, bottom } = item.getBoundingClientRect(), frame = panel.getBoundingClientRect();
    if (top < frame.top || bottom > frame.bottom) panel.scrollTop += top - frame.top - frame.height / 2;
  }

  #item(each) {
    const { run, event } = each, which = this.runs[1] ? ` (${run.header.label})` : "";
    const words = [kindOf(event.kind).name, factsOf(run, event)].filter(Boolean).join(": ") + which;
    const button = element("button", [element("time", run.timeName(event.step)), iconOf(event.kind), words], { onclick: () => this.jump(each) });
    return element("li", button, { identity: event });
  }

  #drawMarks() {
    const canvas = byId("marks"), key = [this.#listKey, this.end, canvas.clientWidth, document.documentElement.className].join();
    if (key === this.#drawnKey) return;
    this.#drawnKey = key;
    const { ctx, width, height, colour } = resetCanvas(canvas), lane = height / LANE_COLOURS.length, colours = LANE_COLOURS.map(colour);
    for (const { step, event } of this.shown) {
      ctx.fillStyle = colours[laneOf(event.kind)];
      ctx.fillRect(THUMB_PX / 2 + ((width - THUMB_PX) * step) / (this.end || 1) - 1, laneOf(event.kind) * lane, 2, lane - 1);
    }
  }
}
