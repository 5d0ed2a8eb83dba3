// The clock holds the time that the page shows. It is paused, playing, or live: following a run that is under way.

import { byId, data } from "waycairn/dom.js";

const PLAY_SECONDS = 20, CATCH_UP_S = 0.15;
const prefersReducedMotion = matchMedia("(prefers-reduced-motion: reduce)").matches;

export class Clock {
  time = 0;
  mode = "paused";
  #lastMs = 0;

  constructor(runs, redraw) {
    Object.assign(this, { runs, redraw, tick: runs[0].header.tick }); // a graph in kilometres is crossed in less than a step
    this.speeds = [2, 4, 10, 20, 50, 100, 200, 500, 2000, 10000].map((speed) => this.#toTick(speed * this.tick, Math.round));
    const unit = runs[0].header.watched ? "× real time" : " steps/s";
    byId("speed").append(...this.speeds.map((speed) => new Option(`${this.#format(speed)}${unit}`, speed)));
    byId("time").oninput = ({ target }) => this.seek(target.valueAsNumber >= this.end ? this.end : this.#toTick(target.valueAsNumber, Math.round));
    byId("play").onclick = () => this.togglePlay();
    byId("live").onclick = () => this.toEnd();
  }

  get end() {
    return Math.max(...this.runs.map((run) => run.outcome.end));
  }

  get growing() {
    return this.runs.some((run) => run.growing);
  }

  #toTick(step, round) {
    return +(round(+(step / this.tick).toFixed(6)) * this.tick).toPrecision(12);
  }

  #format(step) {
    return step.toLocaleString("en", { maximumSignificantDigits: 12, useGrouping: false });
  }

  start() {
    const { runs: [{ header }], speeds } = this;
    const span = this.growing ? 3 * (header.shortest ?? 0) : Math.min(...this.runs.map((run) => run.outcome.end));
    byId("speed").value = speeds.slice(header.watched ? 1 : 0).find((speed) => span / speed <= PLAY_SECONDS) ?? speeds.at(-1);
    const isWatchedNow = Boolean(this.runs[0].present); // a watcher's page opens on the present, also between trials
    if (data.step !== null) this.time = Math.min(data.step, this.end);
    else if (this.growing || isWatchedNow) Object.assign(this, { time: this.end, mode: "live" });
    else if (!prefersReducedMotion) this.mode = "playing";
    requestAnimationFrame((ms) => this.#frame(ms));
  }

  // Call this after the runs have grown. A real trial is shown at once, and a simulation glides.
  catchUp() {
    if (this.mode !== "live") return;
    if (prefersReducedMotion || this.runs[0].header.watched || !this.growing) this.time = this.end;
    if (!this.growing) this.mode = "paused";
  }

  #frame(ms) {
    const seconds = Math.min(Math.max(ms - this.#lastMs, 0), 250) / 1000, behind = this.end - this.time;
    this.#lastMs = ms;
    if (this.mode === "playing" && seconds * byId("speed").value >= behind) this.toEnd();
    else if (this.mode === "playing") this.seek(this.time + seconds * byId("speed").value, "playing");
    else if (this.mode === "live" && behind) this.seek(behind < this.tick / 50 ? this.end : this.time + behind * Math.min(1, seconds / CATCH_UP_S), "live");
    requestAnimationFrame((next) => this.#frame(next));
  }

  seek(step, mode = "paused") {
    Object.assign(this, { time: Math.max(0, Math.min(step, this.end)), mode });
    this.redraw();
  }

  stepBy(ticks) {
    this.seek(this.#toTick(this.time + ticks * this.tick, ticks > 0 ? Math.floor : Math.ceil));
  }

  toEnd() {
    this.seek(this.end, this.growing ? "live" : "paused");
  }

  togglePlay() {
    if (this.mode !== "paused") this.seek(this.#shown);
    else this.seek(this.time >= this.end && !this.growing ? 0 : this.time, "playing");
  }

  // A clock that stands shows its very time, so that an export of that step gives the same picture.
  get #shown() {
    return this.mode === "paused" || this.time >= this.end ? this.time : this.#toTick(this.time, Math.floor);
  }

  draw() {
    const [now, last] = [this.#shown, this.end].map(this.#format);
    Object.assign(byId("time"), { max: this.end, value: this.time });
    byId("step").value = this.runs[0].header.watched ? `${now} of ${last} s` : `step ${now} of ${last}`;
    byId("play").textContent = this.mode === "paused" ? "Play" : "Pause";
    Object.assign(byId("live"), { hidden: !this.growing, ariaPressed: String(this.mode === "live") });
  }
}
