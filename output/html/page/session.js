// The open page: its data, the reader's choices, and what follows from the two. Every choice goes
// through go(), so the address always describes what is on the screen.

import { BoxTree } from "./boxes.js";
import { Comparison } from "./comparison.js";
import { amountFormatter } from "./format.js";
import { methodOfFrame } from "./kinds.js";
import { Palette } from "./palette.js";
import { Matches, Searcher } from "./search.js";
import { Stacks } from "./stacks.js";
import { formatState, parseState } from "./state.js";

/** @typedef {import("./state.js").State} State */

/**
 * The steps whose middle lies in a period, or else those that overlap it.
 * @param {import("./data.js").Step[]} steps
 * @param {import("./state.js").Period} period
 */
export function stepsWithin(steps, [from, to]) {
  const inside = steps.filter(({ start, end }) => 2 * from <= start + end && start + end <= 2 * to);
  return inside.length > 0 ? inside : steps.filter(({ start, end }) => start <= to && from < end);
}

export class Session {
  /**
   * @param {import("./data.js").PageData} data
   * @param {() => void} render
   */
  constructor(data, render) {
    this.data = data;
    this.render = render;
    this.stacks = new Stacks(data);
    this.comparison = data.before ? new Comparison(data) : null;
    this.amount = amountFormatter(data.profile.metadata);
    this.steps = data.profile.steps ?? [];
    this.chosenSteps = this.steps;
    this.state = parseState("");
    this.palette = new Palette();
    /** @type {Matches | null} */
    this.matches = null;
    this.searcher = new Searcher(this.stacks.names, (found) => {
      this.matches = new Matches(this.stacks, found);
      render();
    });
    /** @type {Map<string, {input: unknown, value: unknown}>} */
    this.memory = new Map();
  }

  /**
   * @param {Partial<State>} change
   * @param {boolean} amends Whether this continues the last step of the history, as typing does.
   */
  go(change, amends = false) {
    const state = { ...this.state, ...change };
    const hash = formatState(state);
    if (hash === formatState(this.state)) return;
    try {
      if (amends) history.replaceState(null, "", hash);
      else history.pushState(null, "", hash);
    } catch {
      // Sandboxed frames have no history, and browsers limit its rate. The page works without.
    }
    this.apply(state);
  }

  /** @param {State} state */
  apply(state) {
    const old = this.state;
    this.state = state;
    if (String(state.range) !== String(old.range) && this.steps.length > 1) this.recount();
    if (state.theme !== old.theme) this.loadTheme();
    if (state.search !== old.search) {
      if (!state.search) this.matches = null;
      this.searcher.find(state.search);
    }
    this.render();
  }

  recount() {
    const { range } = this.state;
    this.chosenSteps = range ? stepsWithin(this.steps, range) : this.steps;
    this.stacks.countOnly(range ? this.chosenSteps : null);
    this.memory.clear();
    if (this.matches) this.matches = new Matches(this.stacks, this.matches.found);
  }

  loadTheme() {
    document.documentElement.dataset.theme = this.isDark() ? "dark" : "light";
    this.palette = new Palette();
  }

  isDark() {
    const { theme } = this.state;
    return theme === "auto" ? matchMedia("(prefers-color-scheme: dark)").matches : theme === "dark";
  }

  toggleTheme() {
    this.go({ theme: this.isDark() ? "light" : "dark" }, true);
  }

  toggleReversed() {
    const { view, reversed } = this.state;
    if (view === "flame" || view === "icicle") this.go({ reversed: !reversed, zoom: [] });
  }

  /** @param {string} view Any but the method view. */
  openView(view) {
    const leavesMethod = this.state.view === "method";
    this.go(leavesMethod ? { view, zoom: [], callers: [] } : { view });
  }

  /** @param {string} frame */
  openMethod(frame) {
    const method = this.stacks.methods.ids.has(frame) ? frame : methodOfFrame(frame);
    this.go({ view: "method", method, zoom: [], callers: [] });
  }

  /**
   * Keeps a result until its input or the time range changes.
   * @template T
   * @param {string} purpose
   * @param {unknown} input
   * @param {() => T} compute
   */
  remember(purpose, input, compute) {
    let kept = this.memory.get(purpose);
    if (!kept || kept.input !== input) {
      kept = { input, value: compute() };
      this.memory.set(purpose, kept);
    }
    return /** @type {T} */ (kept.value);
  }

  /**
   * @param {"callees" | "callers"} direction
   * @param {number} method -1 for all stacks.
   */
  tree(direction, method) {
    const purpose = `${direction} of ${method < 0 ? "all" : "a method"}`;
    return this.remember(purpose, method, () => new BoxTree(this.stacks, direction, method));
  }

  methodSums() {
    const { stacks } = this;
    return this.remember("methods", null, () =>
      stacks.sumByKey(stacks.methods.names.length, (node) => stacks.methodAt(node)),
    );
  }

  /** The method chosen, or else the one with most self time. -1 if there is none. */
  method() {
    const chosen = this.stacks.methods.ids.get(this.state.method);
    if (chosen !== undefined) return chosen;
    const { self } = this.methodSums();
    return self.indexOf(self.reduce((most, count) => Math.max(most, count), 0));
  }

  /** @returns {(box: import("./boxes.js").Box) => number} */
  weigher() {
    if (!this.comparison || this.state.width === "after") return (box) => box.total;
    if (this.state.width === "before") return (box) => box.totalBefore;
    return (box) => box.total + box.totalBefore;
  }
}
