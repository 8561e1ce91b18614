// A track for each thread, coloured by state, under the process's gauges and with pauses across.

import { AXIS_HEIGHT, Axis, Bins } from "./axis.js";
import { abridge, byId, element, themeValue } from "./dom.js";
import { formatCount, formatDuration, formatMillis, formatMoment, formatPlural } from "./format.js";
import { drawGauge, GAUGE_HEIGHT, makeGauges } from "./gauges.js";
import { STATES } from "./kinds.js";
import { findPools, makeLanes, measureStates } from "./lanes.js";
import { fitLabel } from "./painter.js";
import { TimePane } from "./pane.js";
import { colourChip, figureTable } from "./tooltip.js";
import { describePause, describeRow, rowNear, tellingMethod } from "./waits.js";

/** @typedef {import("./lanes.js").Lane} Lane */
/** @typedef {import("./recording.js").Recording} Recording */

const LANE_HEIGHT = 22;
const STRIP_HEIGHT = 18;
/** From the bottom of a lane: what costs time first, and idleness last. */
const STACKING = [1, 8, 3, 7, 2, 4, 5, 6];
/** How near, in pixels, the pointer must be to a row. */
const REACH = 3;
const LEAST_LABELLED = 60;

/**
 * A pool's threads differ at the ends of their names.
 * @param {CanvasRenderingContext2D} context
 * @param {string} name
 * @param {number} room
 */
function fitEnd(context, name, room) {
  const characters = [...abridge(name)];
  /** @param {number} cut */
  const without = (cut) => (cut ? "…" : "") + characters.slice(cut).join("");
  let cut = Math.max(0, characters.length - Math.floor(room / 3));
  while (cut < characters.length && context.measureText(without(cut)).width > room) cut++;
  return without(cut);
}

export class Tracks extends TimePane {
  /** @param {import("./session.js").Session} session */
  constructor(session) {
    super(byId("threads"), session);
    this.hint =
      "Point at a wait for its stack. Drag to zoom; click a name for its time order, or a request's sample for its trace.";
    /** @type {import("./lanes.js").Source[]} */
    this.sources = [];
    /** @type {ReturnType<typeof findPools>} */
    this.pools = [];
    this.poolsFor = "";
    /** @type {Lane[]} */
    this.lanes = [];
    /** @type {import("./gauges.js").Gauge[]} */
    this.gauges = [];
    /** @type {number[]} The chosen trace's. */
    this.requests = [];
    /** @type {import("./rows.js").Rows | undefined} */
    this.pauses = undefined;
  }

  get recording() {
    return /** @type {Recording} */ (this.session.recording);
  }

  countsTime() {
    return Boolean(this.session.rows?.millisEach);
  }

  /** Without the wall clock, the waits for locks are all that is known of waiting. */
  findSources() {
    const { session, recording } = this;
    const { name } = session.event;
    const names = name === "cpu" || name === "pause" ? ["cpu", "lock"] : [name];
    return names.flatMap((each) => {
      const rows = recording.rowsOf(each);
      return rows ? [{ rows, keeps: session.makeFilter(rows) }] : [];
    });
  }

  show() {
    const { session, recording } = this;
    const width = this.content.clientWidth;
    const gutter = Math.min(200, Math.round(width * 0.3));
    this.axis = new Axis(session.shownPeriod(), gutter, width - gutter);
    if (this.poolsFor !== session.madeFor.filter) {
      this.poolsFor = session.madeFor.filter;
      this.sources = this.findSources();
      this.pools = findPools(recording, this.sources);
      this.scroller.scrollTop = 0;
    }
    this.lanes = makeLanes(recording, this.pools, session.state.toggled.split("\n"));
    this.gauges = makeGauges(recording.readings, this.axis);
    this.requests = recording
      .requestsOf(session.state.trace)
      .filter((id) => session.requests.name[id])
      .slice(0, 5);
    this.pauses = recording.rowsOf("pause");
    this.draw();
  }

  /** The tops of the parts that do not scroll, and of the lanes. */
  tops() {
    const pauses = AXIS_HEIGHT + this.gauges.length * GAUGE_HEIGHT;
    const requests = pauses + (this.pauses ? STRIP_HEIGHT : 0);
    return { pauses, requests, lanes: requests + this.requests.length * LANE_HEIGHT };
  }

  draw() {
    const { axis, scroller, lanes } = this;
    const [tops, room] = [this.tops(), scroller.clientHeight];
    if (room === 0) return;
    const context = this.prepare(tops.lanes + lanes.length * LANE_HEIGHT);
    const first = Math.floor(scroller.scrollTop / LANE_HEIGHT);
    lanes.slice(first, first + room / LANE_HEIGHT + 1).forEach((lane, place) => {
      this.drawLane(
        context,
        lane,
        tops.lanes + (first + place) * LANE_HEIGHT - Math.round(scroller.scrollTop),
      );
    });
    context.clearRect(0, 0, axis.left + axis.width + 1, tops.lanes);
    for (const [place, gauge] of this.gauges.entries())
      drawGauge(context, axis, gauge, AXIS_HEIGHT + place * GAUGE_HEIGHT);
    for (const [place, id] of this.requests.entries())
      this.drawRequest(context, id, tops.requests + place * LANE_HEIGHT);
    this.drawPauses(context, tops.pauses, Math.min(room, tops.lanes + lanes.length * LANE_HEIGHT));
    axis.draw(context, 0);
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Lane} lane
   * @param {number} top
   */
  drawLane(context, lane, top) {
    const { axis } = this;
    const { ink } = this.session.palette;
    const middle = top + LANE_HEIGHT / 2;
    context.fillStyle = themeValue("panel");
    context.fillRect(
      0,
      top + (lane.pool ? 0 : LANE_HEIGHT - 1),
      axis.left + axis.width,
      lane.pool ? LANE_HEIGHT : 1,
    );
    const count = lane.pool ? formatCount(lane.threads.length) : "";
    const [indent, countWidth] = [
      lane.pool || lane.isInPool ? 18 : 4,
      context.measureText(count).width,
    ];
    context.fillStyle = themeValue("quiet");
    if (lane.pool) context.fillText(lane.isOpen ? "▾" : "▸", 5, middle);
    context.fillText(count, axis.left - 8 - countWidth, middle);
    context.fillStyle = ink;
    const fit = lane.isInPool || /\d$/.test(lane.label) ? fitEnd : fitLabel;
    context.fillText(
      fit(context, lane.label, axis.left - indent - countWidth - 12),
      indent,
      middle,
    );
    this.drawStates(context, lane, top + 2, LANE_HEIGHT - 5);
    if (!lane.pool) this.drawMethods(context, lane.threads[0], top + 2, LANE_HEIGHT - 5);
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Lane} lane
   * @param {number} top
   * @param {number} height
   */
  drawStates(context, lane, top, height) {
    const { axis } = this;
    lane.levels ??= measureStates(lane.threads, this.sources, axis);
    const { levels } = lane;
    const sums = new Float64Array(axis.width).map((_, x) =>
      levels.reduce((sum, { amounts }) => sum + amounts[x], 0),
    );
    const peak = lane.pool ? sums.reduce((most, sum) => Math.max(most, sum), 1) : 1;
    // Rows that stand for more than their length must not flatten the rest.
    const full = this.countsTime() ? Math.min(peak, lane.threads.length) : peak;
    const filled = new Float64Array(axis.width);
    for (const state of STACKING) {
      const { amounts } = levels[state];
      context.fillStyle = themeValue(`state-${STATES[state].id}`);
      for (let x = 0, next = 0; x < axis.width; x = next) {
        next = x + 1;
        if (amounts[x] === 0) continue;
        /** @param {number} at Even the least of a state gets a pixel. */
        const sizeAt = (at) =>
          Math.min(
            height - filled[at],
            Math.ceil((amounts[at] / Math.max(full, sums[at])) * height - 1e-6),
          );
        const [base, size] = [filled[x], sizeAt(x)];
        while (next < axis.width && filled[next] === base && sizeAt(next) === size) next++;
        context.fillRect(axis.left + x, top + height - base - size, next - x, size);
        filled.fill(base + size, x, next);
      }
    }
  }

  /**
   * Names what a thread was doing wherever there is room, and marks what the search matches.
   * @param {CanvasRenderingContext2D} context
   * @param {number} thread
   * @param {number} top
   * @param {number} height
   */
  drawMethods(context, thread, top, height) {
    const { axis, session } = this;
    const [from, to] = axis.period;
    for (const { rows, keeps } of this.sources) {
      const matches = rows === session.rows ? session.matches : null;
      const own = rows.ofThread(thread);
      for (let at = 0, markedUntil = 0; at < own.length && rows.time[own[at]] < to; at++) {
        const row = own[at];
        const left = axis.xOf(Math.max(from, rows.time[row]));
        const width = axis.xOf(Math.min(to, rows.endOf(row))) - left;
        if (width < 0 || (keeps && !keeps(row))) continue;
        if (matches?.nearest[session.leaves[row]] && left + width >= markedUntil) {
          context.fillStyle = session.palette.match;
          context.fillRect(left, top + height - 1, Math.max(1, width), 3);
          markedUntil = left + Math.max(1, width);
        }
        if (width < LEAST_LABELLED || rows.isJoined(row) || !rows.isTimed(row)) continue;
        context.clearRect(Math.floor(left), top, 1, height);
        context.fillStyle = session.palette.ink;
        context.fillText(
          fitLabel(context, tellingMethod(this.recording, rows.stack[row]), width - 8),
          left + 5,
          top + height / 2 + 1,
        );
      }
    }
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {number} id
   * @param {number} top
   */
  drawRequest(context, id, top) {
    const { axis } = this;
    const { requests, palette } = this.session;
    const left = Math.max(axis.left, axis.xOf(requests.start[id]));
    const width = Math.max(
      0,
      Math.min(axis.left + axis.width, axis.xOf(requests.start[id] + requests.duration[id] / 1e6)) -
        left,
    );
    context.fillStyle = themeValue("kind-label");
    context.fillRect(left, top + 3, width, LANE_HEIGHT - 5);
    context.fillStyle = palette.ink;
    context.fillText("Request", 4, top + LANE_HEIGHT / 2);
    const label = `${formatDuration(requests.duration[id])}  ${requests.describe(id)}`;
    context.fillText(fitLabel(context, label, width - 8), left + 5, top + LANE_HEIGHT / 2 + 1);
  }

  /**
   * Each has a mark in the strip. Across the lanes they are as faint as they are short.
   * @param {CanvasRenderingContext2D} context
   * @param {number} top
   * @param {number} bottom
   */
  drawPauses(context, top, bottom) {
    const { axis, pauses } = this;
    if (!pauses) return;
    context.fillStyle = this.session.palette.ink;
    context.fillText("Pauses", 4, top + STRIP_HEIGHT / 2);
    context.fillStyle = themeValue("line");
    context.fillRect(0, top + STRIP_HEIGHT - 1, axis.left + axis.width, 1);
    context.fillStyle = themeValue("pause");
    const levels = new Bins(axis.period[0], axis.grain, axis.width);
    for (let row = 0; row < pauses.count; row++)
      if (pauses.isTimed(row))
        levels.add(
          pauses.time[row],
          pauses.duration[row],
          (pauses.weight[row] * pauses.millisEach) / axis.grain,
        );
    levels.amounts.forEach((share, x) => {
      if (share === 0) return;
      context.globalAlpha = 0.3 + 0.7 * Math.min(1, share);
      context.fillRect(axis.left + x, top + 3, 1, STRIP_HEIGHT - 7);
      context.globalAlpha = 0.4 * Math.min(1, share);
      context.fillRect(axis.left + x, top + STRIP_HEIGHT, 1, bottom - top - STRIP_HEIGHT);
    });
    context.globalAlpha = 1;
  }

  /** @param {number} y */
  laneAt(y) {
    const top = this.tops().lanes;
    return y < top
      ? undefined
      : this.lanes[Math.floor((y - top + this.scroller.scrollTop) / LANE_HEIGHT)];
  }

  /**
   * The row under the pointer, or else the nearest within reach.
   * @param {number} thread
   * @param {number} time
   */
  rowAt(thread, time) {
    return [0, REACH * this.axis.grain]
      .flatMap((reach) =>
        this.sources.map(({ rows, keeps }) => ({
          rows,
          row: rowNear(rows, rows.ofThread(thread), time, reach, keeps),
        })),
      )
      .find(({ row }) => row >= 0);
  }

  /**
   * A lane's time in each state, or its amount: at one pixel, or in all that is in view.
   * @param {Lane} lane
   * @param {number} pixel Negative for all.
   */
  describeLane({ label, levels = [] }, pixel) {
    const figures = STACKING.flatMap((state) => {
      const amounts = levels[state]?.amounts ?? [];
      const level = pixel < 0 ? [...amounts].reduce((sum, each) => sum + each, 0) : amounts[pixel];
      if (!(level > 0)) return [];
      if (!this.countsTime()) return [[this.session.event.name, this.session.amount(level)]];
      const figure =
        pixel < 0
          ? formatMillis(level * this.axis.grain)
          : level < 0.95
            ? `${level.toFixed(2)} threads`
            : formatPlural(level, "thread");
      return [[colourChip(`state-${STATES[state].id}`, STATES[state].label), figure]];
    });
    return [element("div", "name", abridge(label)), figureTable(figures)];
  }

  /**
   * @param {number} x
   * @param {number} y
   */
  describe(x, y) {
    const { axis, pauses, recording } = this;
    const [lane, time, pixel] = [this.laneAt(y), axis.timeAt(x), Math.floor(x - axis.left)];
    const tops = this.tops();
    if (lane && (lane.pool || pixel < 0)) return this.describeLane(lane, pixel);
    if (pixel < 0 || pixel >= axis.width) return [];
    if (y < tops.pauses) {
      const levels = this.gauges.map(({ label, format, bins }) => [
        label,
        format(bins.amounts[pixel]),
      ]);
      return [element("div", "name", formatMoment(time)), figureTable(levels)];
    }
    const found = lane && this.rowAt(lane.threads[0], time);
    const pause = pauses
      ? rowNear(pauses, pauses.time.keys(), time, found ? 0 : REACH * axis.grain, null)
      : -1;
    const ofPause =
      pauses && pause >= 0 && (lane || y < tops.requests)
        ? describePause(recording, pauses, pause)
        : [];
    if (!found) return ofPause;
    const ofRow = describeRow(this.session, recording, found.rows, found.row, time);
    return ofPause.length > 0 && !pauses?.isJoined(pause)
      ? [...ofRow, element("div", "part", ...ofPause)]
      : ofRow;
  }

  /** @param {PointerEvent} event */
  click({ offsetX: x, offsetY: y, pointerType }) {
    const { session, recording } = this;
    const lane = this.laneAt(y);
    if (lane?.pool) {
      const toggled = new Set(session.state.toggled.split("\n").filter(Boolean));
      if (!toggled.delete(lane.pool)) toggled.add(lane.pool);
      session.go({ toggled: [...toggled].join("\n") });
    } else if (lane && x < this.axis.left) {
      session.go({ view: "order", thread: recording.threads[lane.threads[0]].key });
    } else if (lane && pointerType !== "touch") {
      const found = this.rowAt(lane.threads[0], this.axis.timeAt(x));
      const trace =
        found?.rows.request[found.row] && recording.traceOf(found.rows.request[found.row]);
      if (trace) session.openTrace(trace);
    }
  }
}
