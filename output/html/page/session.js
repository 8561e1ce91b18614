// The open page: its data, the reader's choices, and what follows from the two. Every choice goes
// through go(), so the address always describes what is on the screen.

import { BoxTree } from "./boxes.js";
import { Comparison } from "./comparison.js";
import { foldRows } from "./fold.js";
import { amountFormatter } from "./format.js";
import { methodOfFrame } from "./kinds.js";
import { Matches } from "./matches.js";
import { Palette } from "./palette.js";
import { Recording } from "./recording.js";
import { Requests } from "./requests.js";
import { DETAIL_ONLY } from "./rows.js";
import { Searcher } from "./search.js";
import { Stacks, stacksOfProfiles } from "./stacks.js";
import { formatState, parseState } from "./state.js";

/** @typedef {import("./state.js").State} State */
/** @typedef {import("./state.js").Period} Period */
/** @typedef {import("./data.js").EventData} EventData */

const TIME_VIEWS = ["threads", "order", "requests"];

/**
 * Those that have something to show, or else the first.
 * @param {import("./data.js").PageData} data
 * @returns {EventData[]}
 */
function eventsOf({ recording, profile }) {
  if (profile) {
    const name = profile.metadata.event;
    return [{ ...profile, name, traits: 0, hasUnknownHealth: 0, rowCount: 0, rows: "" }];
  }
  const all = recording?.events ?? [];
  const used = all.filter(({ rowCount }) => rowCount > 0);
  const asked = all.filter(({ name }) => name === recording?.opening);
  const shown = used.some(({ traits }) => !(traits & DETAIL_ONLY))
    ? used
    : [...new Set([...asked, ...used, all[0]])];
  /** @param {EventData} event */
  const rank = ({ name, traits }) => (name === recording?.opening ? -1 : traits & DETAIL_ONLY);
  return shown.sort((a, b) => rank(a) - rank(b));
}

export class Session {
  /**
   * @param {import("./data.js").PageData} data
   * @param {() => void} render
   * @param {() => void} describeEvent Called when the stacks count the whole of a new event.
   */
  constructor(data, render, describeEvent) {
    this.data = data;
    this.render = render;
    this.describeEvent = describeEvent;
    this.recording = data.recording ? new Recording(data.recording) : null;
    this.events = eventsOf(data);
    this.event = this.events[0];
    /** @type {import("./rows.js").Rows | undefined} */
    this.rows = undefined;
    this.stacks = new Stacks([], { parent: [0], name: [-1], kind: [0] }, false);
    /** For each row, its node. */
    this.leaves = new Int32Array();
    this.isCrowded = false;
    /** @type {Comparison | null} */
    this.comparison = null;
    this.amount = amountFormatter(this.event.metadata);
    this.state = parseState("");
    this.palette = new Palette();
    /** @type {Matches | null} */
    this.matches = null;
    this.searcher = new Searcher([], () => {});
    /** @type {((row: number) => boolean) | null} Whether a row is of the chosen thread and trace. */
    this.keeps = null;
    /** What the stacks, the filter and the counts were last made for. */
    this.madeFor = { stacks: "", filter: "", counts: "" };
    /** @type {Map<string, {input: unknown, value: unknown}>} */
    this.memory = new Map();
    /** @type {Requests | null} */
    this.requestTable = null;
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
    this.state = this.hasView(state.view) ? state : { ...state, view: "flame" };
    const event = this.chooseEvent();
    const isNewEvent = event !== this.event || !this.madeFor.stacks;
    this.event = event;
    this.rows = this.recording?.rowsOf(event.name);
    const stacks = JSON.stringify([event.name, this.spelling()]);
    const filter = JSON.stringify([
      stacks,
      ...["thread", "trace"].map((key) => this.isFilteredBy(key)),
      state.thread,
      state.trace,
    ]);
    const request = this.state.view === "requests" && this.distribution().name;
    const counts = JSON.stringify([filter, state.range, this.baseline(), request]);
    if (stacks !== this.madeFor.stacks) this.fold(isNewEvent);
    if (filter !== this.madeFor.filter) this.keeps = this.makeFilter(this.rows);
    if (counts !== this.madeFor.counts) this.recount();
    if (state.theme !== old.theme) this.loadTheme();
    if (state.search !== old.search || stacks !== this.madeFor.stacks) {
      if (!state.search.trim()) this.matches = null;
      this.searcher.find(state.search);
    }
    this.madeFor = { stacks, filter, counts };
    this.render();
  }

  /** Views of threads and requests are about waiting too, so they prefer the wall clock. */
  chooseEvent() {
    const { view, event } = this.state;
    /** @param {string} wanted */
    const named = (wanted) => this.events.find(({ name }) => name === wanted);
    return (
      named(event) ?? (TIME_VIEWS.includes(view) ? named("wall") : undefined) ?? this.events[0]
    );
  }

  /** @param {string} view */
  hasView(view) {
    const { recording } = this;
    if (!TIME_VIEWS.includes(view)) return true;
    if (!recording?.windows.some(({ hasTimes }) => hasTimes)) return false;
    if (view !== "requests") return recording.threads.length > 1;
    return recording.data.durations !== "" || this.requests.distributions.length > 0;
  }

  /** @returns {import("./fold.js").Spelling} */
  spelling() {
    const recorded = this.recording?.data.spelling;
    const { threads, lines, native, labels, view } = this.state;
    /** @type {(choice: string, usual: unknown) => boolean} */
    const isOn = (choice, usual) => (choice && recorded ? choice === "on" : Boolean(usual));
    return {
      // Which thread served a request is chance, and would scatter the comparison.
      threads: isOn(threads, recorded?.threads && view !== "requests"),
      lines: isOn(lines, recorded?.lines),
      native: isOn(native, recorded?.native),
      labels: isOn(labels, true),
      tiers: Boolean(recorded?.tiers),
    };
  }

  /** @param {boolean} isNewEvent */
  fold(isNewEvent) {
    const { recording, rows, data } = this;
    this.amount = amountFormatter(this.event.metadata);
    if (recording && rows) {
      Object.assign(this, foldRows(recording, rows, this.spelling()));
      this.keeps = null;
      if (isNewEvent) this.stacks.count(this.countIn(null, 1), new Float64Array(this.stacks.size));
    } else if (data.profile) {
      this.stacks = stacksOfProfiles(data, data.profile);
      if (data.before)
        this.comparison = new Comparison(
          data.profile.countPerSample,
          data.before.countPerSample * data.beforeScale,
        );
    }
    if (isNewEvent) this.describeEvent();
    this.matches = null;
    this.searcher.close();
    this.searcher = new Searcher(this.stacks.names, (found) => {
      this.matches = new Matches(this.stacks, found);
      this.render();
    });
  }

  /** @param {string} key thread or trace. */
  isFilteredBy(key) {
    const { view, thread, trace } = this.state;
    if (!this.recording || view === "requests") return false;
    return key === "thread" ? thread !== "" && view !== "threads" : trace !== "";
  }

  /** @param {import("./rows.js").Rows | undefined} rows */
  makeFilter(rows) {
    const { recording, state } = this;
    const threads = this.isFilteredBy("thread") && recording?.threadsWith(state.thread);
    const requests = this.isFilteredBy("trace") && new Set(recording?.requestsOf(state.trace));
    if (!rows || (!threads && !requests)) return null;
    return (/** @type {number} */ row) =>
      (!threads || threads[rows.thread[row]] === 1) &&
      (!requests || requests.has(rows.request[row]));
  }

  /** The range that counts, if the event has times of any kind. */
  range() {
    return this.rows?.period ? this.state.range : null;
  }

  baseline() {
    const { view, baseline, range } = this.state;
    const applies = this.rows?.period && range && !TIME_VIEWS.includes(view);
    return applies && String(baseline) !== String(range) ? baseline : null;
  }

  /**
   * By node.
   * @param {Period | null} period
   * @param {number} scale
   */
  countIn(period, scale) {
    const { keeps, leaves } = this;
    const self = new Float64Array(this.stacks.size);
    this.rows?.forEachIn(period, (row, weight) => {
      if (!keeps || keeps(row)) self[leaves[row]] += weight * scale;
    });
    return self;
  }

  /**
   * By node, for the average request of a group.
   * @param {import("./rows.js").Rows} rows
   * @param {import("./data.js").Group} group
   */
  countEach(rows, group) {
    const members = this.requests.members(this.distribution().name, group);
    const self = new Float64Array(this.stacks.size);
    for (let row = 0; group.count > 0 && row < rows.count; row++)
      if (members[rows.request[row]]) self[this.leaves[row]] += rows.weight[row] / group.count;
    return self;
  }

  /**
   * What makes the baseline's counts comparable with the range's: the ratio of their lengths, as
   * far as they lie in the recording.
   */
  baselineScale() {
    const [range, baseline, whole] = [this.range(), this.baseline(), this.rows?.period];
    if (!range || !baseline || !whole || this.rows?.isSnapshot) return 1;
    /** @param {Period} period */
    const length = ([from, to]) => Math.max(1, Math.min(to, whole[1]) - Math.max(from, whole[0]));
    return length(range) / length(baseline);
  }

  recount() {
    const { rows, stacks } = this;
    const each = this.event.countPerSample;
    this.memory.clear();
    if (!rows) return;
    const baseline = this.baseline();
    if (this.state.view === "requests") {
      const { slow, typical } = this.distribution();
      stacks.count(this.countEach(rows, slow), this.countEach(rows, typical));
      // The event's average sample is swollen by the long waits of idle threads.
      const least = this.event.metadata.unit === "intervals" ? 1 : each;
      this.comparison = new Comparison(least / (slow.count || 1), least / (typical.count || 1), [
        "typical",
        "slow",
      ]);
    } else {
      const scale = this.baselineScale();
      stacks.count(
        this.countIn(this.range(), 1),
        baseline ? this.countIn(baseline, scale) : new Float64Array(stacks.size),
      );
      this.comparison = baseline && new Comparison(each, each * scale, ["baseline", "range"]);
    }
    if (this.matches) this.matches = new Matches(stacks, this.matches.found);
  }

  /** Only for a page with a recording. */
  get requests() {
    this.requestTable ??= new Requests(/** @type {Recording} */ (this.recording));
    return this.requestTable;
  }

  /** Of the chosen name, or else the first. */
  distribution() {
    const { distributions } = this.requests;
    return distributions.find(({ name }) => name === this.state.request) ?? distributions[0];
  }

  /**
   * The time across the views of threads.
   * @returns {Period}
   */
  shownPeriod() {
    const { range, span, trace } = this.state;
    const ids = range
      ? []
      : (this.recording?.requestsOf(trace) ?? []).filter((id) => this.requests.name[id]);
    if (ids.length === 0) return range ?? span ?? this.rows?.period ?? [0, 1];
    const { start, duration } = this.requests;
    const from = Math.min(...ids.map((id) => start[id]));
    const to = Math.max(...ids.map((id) => start[id] + duration[id] / 1e6));
    const margin = (to - from) / 25 + 0.5;
    return [from - margin, to + margin];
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
    this.go({ theme: this.isDark() ? "light" : "dark" });
  }

  toggleReversed() {
    const { view, reversed } = this.state;
    if (view === "flame" || view === "icicle") this.go({ reversed: !reversed, zoom: [] });
  }

  /** @param {string} event */
  openEvent(event) {
    this.go({ event, zoom: [], callers: [] });
  }

  /** @param {string} view Any but the method view. */
  openView(view) {
    const hasOwnZoom = [view, this.state.view].some(
      (each) => each === "method" || each === "requests",
    );
    // One who follows a thread or a trace from view to view is following one event.
    const isFollowing =
      TIME_VIEWS.includes(this.state.view) && (this.state.thread || this.state.trace);
    const event = isFollowing ? this.event.name : this.state.event;
    if (this.hasView(view)) this.go({ view, event, ...(hasOwnZoom && { zoom: [], callers: [] }) });
  }

  /** @param {string} frame */
  openMethod(frame) {
    const method = this.stacks.methods.ids.has(frame) ? frame : methodOfFrame(frame);
    const event = TIME_VIEWS.includes(this.state.view) ? this.event.name : this.state.event;
    this.go({ view: "method", method, event, zoom: [], callers: [] });
  }

  /** @param {string} trace */
  openTrace(trace) {
    this.go({ view: "threads", trace, thread: "", range: null, baseline: null, zoom: [] });
  }

  /**
   * Keeps a result until its input or the counts change.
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

  /** The method with most self time, among the search's matches if there are any. */
  hottestMethod() {
    const { self, total } = this.methodSums();
    const matched = this.matches?.nodes.length ? this.matches.among(this.stacks.methods) : null;
    let best = -1;
    for (let method = 0; method < self.length; method++) {
      if (matched && !matched[method]) continue;
      if (best < 0 || (self[method] - self[best] || total[method] - total[best]) > 0) best = method;
    }
    return best;
  }

  /** The method chosen, or the hottest if none is. -1 if the stacks lack it. */
  method() {
    if (!this.state.method) return this.hottestMethod();
    const chosen = this.stacks.methods.ids.get(this.state.method) ?? -1;
    const { total, totalBefore } = this.methodSums();
    return total[chosen] + totalBefore[chosen] > 0 ? chosen : -1;
  }

  /** @returns {(box: import("./boxes.js").Box) => number} */
  weigher() {
    if (!this.comparison || this.state.width === "after") return (box) => box.total;
    if (this.state.width === "before") return (box) => box.totalBefore;
    return (box) => box.total + box.totalBefore;
  }
}
