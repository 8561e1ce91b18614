// Choosing a range of windows, by dragging on the chart or with the keyboard.

import { Chart } from "./chart.js";
import { forEachCount } from "./data.js";
import { byId, element } from "./dom.js";
import { formatCount, formatPeriod, formatPlural, formatShare } from "./format.js";
import { stepsWithin } from "./session.js";
import { figureTable, hideTooltip, showTooltip } from "./tooltip.js";

/** @typedef {import("./data.js").Step} Step */
/** @typedef {import("./state.js").Period} Period */

/**
 * @param {Step[]} steps At least one.
 * @returns {Period}
 */
function periodOf(steps) {
  const end = steps.reduce((latest, step) => Math.max(latest, step.end), steps[0].start + 1);
  return [steps[0].start, end];
}

/** @param {Step[]} steps */
function countWindows(steps) {
  return steps.reduce((sum, step) => sum + step.windows, 0);
}

export class Timeline {
  /** @param {import("./session.js").Session} session With at least one step. */
  constructor(session) {
    this.session = session;
    this.steps = session.steps;
    this.canvas = /** @type {HTMLCanvasElement} */ (byId("chart"));
    /** @type {number | null} The time at which the drag in progress began. */
    this.anchor = null;
    /** @type {{found: import("./search.js").Found, counts: number[]} | null} */
    this.matched = null;
    byId("timeline").hidden = false;
    this.listen();
  }

  listen() {
    const { canvas, session } = this;
    canvas.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      this.anchor = this.timeAt(event);
      canvas.setPointerCapture(event.pointerId);
    });
    canvas.addEventListener("pointermove", (event) => this.follow(event));
    canvas.addEventListener("pointerup", (event) => {
      const steps = this.anchor === null ? [] : this.stepsUnder(event);
      this.anchor = null;
      this.choose(steps);
    });
    canvas.addEventListener("pointercancel", () => {
      this.anchor = null;
      this.show();
    });
    canvas.addEventListener("pointerleave", hideTooltip);
    canvas.addEventListener("keydown", (event) => this.press(event));
    byId("magnify").addEventListener("click", () => session.go({ span: session.state.range }));
    byId("all-time").addEventListener("click", () => session.go({ range: null, span: null }));
    new ResizeObserver(() => this.show()).observe(canvas);
  }

  span() {
    return this.session.state.span ?? periodOf(this.steps);
  }

  /** @param {PointerEvent} event */
  timeAt(event) {
    const { left, width } = this.canvas.getBoundingClientRect();
    const [start, end] = this.span();
    return start + Math.max(0, Math.min((event.clientX - left) / width, 1)) * (end - start);
  }

  /** @param {PointerEvent} event */
  stepsUnder(event) {
    const time = this.timeAt(event);
    const anchor = this.anchor ?? time;
    return stepsWithin(this.steps, [Math.min(anchor, time), Math.max(anchor, time)]);
  }

  /** @param {PointerEvent} event */
  follow(event) {
    const steps = this.stepsUnder(event);
    if (steps.length === 0) return hideTooltip();
    if (this.anchor !== null) this.draw(periodOf(steps));
    const { amount } = this.session;
    const total = steps.reduce((sum, step) => sum + step.total, 0);
    const rows = [["Total", amount(total), formatPlural(countWindows(steps), "window")]];
    const counts = this.matchedCounts();
    if (counts) {
      const chosen = new Set(steps);
      const matched = counts.reduce(
        (sum, count, at) => (chosen.has(this.steps[at]) ? sum + count : sum),
        0,
      );
      rows.push(["Matched", amount(matched), formatShare(matched, total)]);
    }
    const heading = element("div", "name", formatPeriod(...periodOf(steps)));
    showTooltip(event.clientX, event.clientY, [heading, figureTable(rows)]);
  }

  /** @param {Step[]} steps */
  choose(steps) {
    if (steps.length > 0) this.session.go({ range: periodOf(steps) });
    this.show();
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!direction || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    const { steps, session } = this;
    const { range } = session.state;
    if (!range) return this.choose(direction > 0 ? steps.slice(0, 1) : steps.slice(-1));
    // Moving by edges, not by steps, gets past the overlapping windows of several JVMs.
    const [start, end] = range;
    const ends = steps.map((step) => step.end).sort((a, b) => direction * (a - b));
    const starts = steps.map((step) => step.start).sort((a, b) => direction * (a - b));
    const nextEnd = ends.find((time) => direction * (time - end) > 0);
    const nextStart = event.shiftKey
      ? start
      : starts.find((time) => direction * (time - start) > 0);
    if (nextStart === undefined || nextEnd === undefined || nextStart >= nextEnd) return;
    const [from, to] = this.span();
    const pan = direction > 0 ? Math.max(0, nextEnd - to) : Math.min(0, nextStart - from);
    session.go({ range: [nextStart, nextEnd], span: session.state.span && [from + pan, to + pan] });
  }

  /** For each step, the count of the stacks that the search matches. */
  matchedCounts() {
    const { matches, stacks } = this.session;
    if (!matches) return null;
    if (this.matched?.found !== matches.found) {
      const hasMatch = new Uint8Array(stacks.size);
      for (let node = 1; node < stacks.size; node++) {
        hasMatch[node] = hasMatch[stacks.parent[node]] | matches.names[stacks.name[node]];
      }
      const counts = this.steps.map(() => 0);
      let place = 0;
      /** @type {(id: number, count: number) => void} */
      const add = (id, count) => {
        if (hasMatch[stacks.nodeOf[id]]) counts[place] += count;
      };
      for (; place < counts.length; place++) forEachCount(this.steps[place], add);
      this.matched = { found: matches.found, counts };
    }
    return this.matched.counts;
  }

  /** @param {Period | null} range */
  draw(range) {
    if (this.canvas.clientWidth === 0) return;
    new Chart(this.canvas, this.steps, this.span()).draw(range, this.matchedCounts());
  }

  show() {
    const { state, chosenSteps, stacks, amount } = this.session;
    const { range, span } = state;
    const windows = formatPlural(countWindows(this.steps), "window");
    const chosen = `${formatCount(countWindows(chosenSteps))} of ${windows}`;
    byId("range").textContent = range
      ? `${formatPeriod(...range)} · ${chosen} · total ${amount(stacks.total[0])}`
      : `${windows} · drag to choose a range`;
    byId("range").className = range ? "chosen" : "quiet";
    byId("magnify").hidden = !range || String(range) === String(span);
    byId("all-time").hidden = !range && !span;
    this.draw(range);
  }
}
