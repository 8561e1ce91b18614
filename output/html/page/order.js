// One thread's stacks in order of time, with the root at the top. Neighbouring samples share a box
// for as far as their stacks agree.

import { AXIS_HEIGHT, Axis } from "./axis.js";
import { abridge, byId, element, themeValue } from "./dom.js";
import { formatMillis, formatMoment } from "./format.js";
import { STATES } from "./kinds.js";
import { fitLabel, ROW_HEIGHT } from "./painter.js";
import { TimePane } from "./pane.js";
import { figureTable } from "./tooltip.js";
import { describeRow, stateOf } from "./waits.js";

/** @typedef {import("./rows.js").Rows} Rows */
/** @typedef {import("./recording.js").Recording} Recording */
/** @typedef {{node: number, left: number, right: number, first: number, last: number}} Run The pixels, and the rows at its ends. */

const STATE_STRIP = 10;
const ORDER_TOP = AXIS_HEIGHT + STATE_STRIP + 2;
const MOST_THREAD_CHOICES = 500;

export class TimeOrder extends TimePane {
  /** @param {import("./session.js").Session} session */
  constructor(session) {
    super(byId("order-graph"), session);
    this.hint = "Drag to zoom, or click a frame; Shift-click it for its callers and callees.";
    this.choice = /** @type {HTMLSelectElement} */ (byId("order-thread"));
    this.choice.addEventListener("change", () => session.go({ thread: this.choice.value }));
    /** For each pixel, the row that has most of it; -1 for none. */
    this.shown = new Int32Array();
    /** @type {Run[][]} By depth. */
    this.runs = [];
  }

  /**
   * Lists the threads, those with most rows first, and returns the key of the one to show.
   * @param {Rows} rows
   * @param {Recording} recording
   */
  offerThreads(rows, { threads }) {
    const { session } = this;
    const keys = session.remember("thread keys", null, () => {
      const ofTrace =
        session.isFilteredBy("trace") &&
        new Set(session.recording?.requestsOf(session.state.trace));
      const counts = new Int32Array(threads.length);
      rows.forEachIn(session.range(), (row) => {
        if (!ofTrace || ofTrace.has(rows.request[row])) counts[rows.thread[row]]++;
      });
      const ids = [...counts.keys()]
        .filter((id) => id > 0 && counts[id] > 0)
        .sort((a, b) => counts[b] - counts[a]);
      return ids.slice(0, MOST_THREAD_CHOICES).map((id) => threads[id].key);
    });
    const chosen = session.state.thread || (keys[0] ?? "");
    this.choice.replaceChildren(
      ...[...new Set([...keys, chosen])].map((key) => new Option(abridge(key), key)),
    );
    this.choice.value = chosen;
    return chosen;
  }

  /**
   * @param {Rows} rows
   * @param {Uint8Array} threads 1 for each to show.
   */
  findShown(rows, threads) {
    const { width, left, period } = this.axis;
    const { keeps } = this.session;
    const [shown, shares] = [new Int32Array(width).fill(-1), new Float64Array(width).fill(-1)];
    for (const thread of [...threads.keys()].filter((id) => threads[id])) {
      const own = rows.ofThread(thread);
      for (let at = 0; at < own.length && rows.time[own[at]] < period[1]; at++) {
        const row = own[at];
        if (rows.endOf(row) < period[0] || !rows.isTimed(row) || (keeps && !keeps(row))) continue;
        const from = this.axis.xOf(rows.time[row]) - left;
        const to = this.axis.xOf(rows.endOf(row)) - left;
        for (let x = Math.max(0, Math.floor(from)); x < width && x <= to; x++) {
          const share =
            (Math.min(to, x + 1) - Math.max(from, x)) * (rows.isJoined(row) ? rows.weight[row] : 1);
          if (share > shares[x]) [shown[x], shares[x]] = [row, share];
        }
      }
    }
    return shown;
  }

  findRuns() {
    const { stacks, leaves } = this.session;
    /** @type {Run[][]} */
    const runs = [];
    this.shown.forEach((row, x) => {
      const path = [];
      for (let node = row < 0 ? 0 : leaves[row]; node !== 0; node = stacks.parent[node])
        path.push(node);
      let agrees = true;
      path.reverse().forEach((node, depth) => {
        runs[depth] ??= [];
        const run = runs[depth].at(-1);
        agrees &&= run?.right === x && stacks.name[run.node] === stacks.name[node];
        if (run && agrees) [run.right, run.last] = [x + 1, row];
        else runs[depth].push({ node, left: x, right: x + 1, first: row, last: row });
      });
    });
    return runs;
  }

  show() {
    const { rows, recording } = this.session;
    if (!rows || !recording) return;
    this.axis = new Axis(this.session.shownPeriod(), 0, this.content.clientWidth);
    this.shown = this.findShown(rows, recording.threadsWith(this.offerThreads(rows, recording)));
    this.runs = this.findRuns();
    this.draw();
  }

  draw() {
    const { rows } = this.session;
    const { scrollTop, clientHeight } = this.scroller;
    if (!rows || clientHeight === 0) return;
    const context = this.prepare(ORDER_TOP + this.runs.length * ROW_HEIGHT);
    const first = Math.floor(scrollTop / ROW_HEIGHT);
    this.runs.slice(first, first + clientHeight / ROW_HEIGHT + 1).forEach((runs, place) => {
      for (const run of runs)
        this.drawRun(
          context,
          run,
          ORDER_TOP + (first + place) * ROW_HEIGHT - Math.round(scrollTop),
        );
    });
    context.clearRect(0, 0, this.axis.width + 1, ORDER_TOP);
    const colours = STATES.map(({ id }) => themeValue(`state-${id}`));
    this.shown.forEach((row, x) => {
      if (row < 0) return;
      context.fillStyle = colours[stateOf(rows, row)];
      context.fillRect(x, AXIS_HEIGHT, 1, STATE_STRIP);
    });
    this.axis.draw(context, 0);
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Run} run
   * @param {number} y
   */
  drawRun(context, { node, left, right }, y) {
    const { stacks, palette, matches } = this.session;
    const [name, width] = [stacks.name[node], right - left];
    const isMatch = matches?.found.names[name];
    context.globalAlpha = matches && !isMatch ? 0.5 : 1;
    context.fillStyle = isMatch ? palette.match : palette.ofKind(stacks.kind[node], name);
    context.fillRect(left, y, width >= 3 ? width - 1 : width, ROW_HEIGHT - 1);
    context.globalAlpha = 1;
    context.fillStyle = isMatch ? palette.matchInk : palette.ink;
    if (width >= 36)
      context.fillText(
        fitLabel(context, stacks.names[name], width - 8),
        left + 4,
        y + ROW_HEIGHT / 2,
      );
  }

  /**
   * @param {number} x
   * @param {number} y
   */
  runAt(x, y) {
    const depth =
      y < ORDER_TOP ? -1 : Math.floor((y - ORDER_TOP + this.scroller.scrollTop) / ROW_HEIGHT);
    const run = this.runs[depth]?.find(({ left, right }) => left <= x && x < right);
    const { rows, stacks } = this.session;
    return (
      run &&
      rows && {
        name: stacks.names[stacks.name[run.node]],
        from: rows.time[run.first],
        to: rows.endOf(run.last),
      }
    );
  }

  /**
   * @param {number} x
   * @param {number} y
   */
  describe(x, y) {
    const { rows, recording } = this.session;
    const [run, row] = [this.runAt(x, y), this.shown[Math.floor(x)]];
    if (run)
      return [
        element("div", "name", abridge(run.name)),
        figureTable([
          ["From", formatMoment(run.from)],
          ["For", formatMillis(run.to - run.from)],
        ]),
      ];
    return y < ORDER_TOP && row >= 0 && rows && recording
      ? describeRow(this.session, recording, rows, row, this.axis.timeAt(x))
      : [];
  }

  /** @param {PointerEvent} event */
  click({ offsetX, offsetY, shiftKey, pointerType }) {
    const run = this.runAt(offsetX, offsetY);
    if (run && shiftKey) this.session.openMethod(run.name);
    else if (run && pointerType !== "touch") this.choose(run.from, run.to, false);
  }
}
