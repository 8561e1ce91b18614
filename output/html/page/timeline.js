// Choosing a range of time, and another to compare it with, on the chart or the heat map.

import { AXIS_HEIGHT } from "./axis.js";
import { Chart } from "./chart.js";
import { byId, element, prepareCanvas, themeValue } from "./dom.js";
import { formatCount, formatMillis, formatPeriod, formatPlural, formatShare } from "./format.js";
import { HeatMap } from "./heat.js";
import { hasMiddleIn } from "./rows.js";
import { figureTable, hideTooltip, showTooltip } from "./tooltip.js";

/** @typedef {import("./state.js").Period} Period */

export class Timeline {
  /** @param {import("./session.js").Session} session */
  constructor(session) {
    this.session = session;
    this.canvas = /** @type {HTMLCanvasElement} */ (byId("chart"));
    /** @type {Period | null} Where the drag in progress began. */
    this.anchor = null;
    /** @type {Chart | HeatMap | null} */
    this.picture = null;
    /** @type {unknown[]} What the picture was made from. */
    this.pictured = [];
    this.listen();
  }

  listen() {
    const { canvas, session } = this;
    canvas.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      this.anchor = this.periodUnder(event);
      canvas.setPointerCapture(event.pointerId);
    });
    canvas.addEventListener("pointermove", (event) => this.follow(event));
    canvas.addEventListener("pointerup", (event) => {
      const period = this.anchor && this.periodUnder(event);
      this.anchor = null;
      if (period)
        session.go(event.shiftKey && session.range() ? { baseline: period } : { range: period });
      this.show();
    });
    canvas.addEventListener("pointercancel", () => {
      this.anchor = null;
      this.show();
    });
    canvas.addEventListener("pointerleave", hideTooltip);
    canvas.addEventListener("keydown", (event) => this.press(event));
    byId("magnify").addEventListener("click", () => session.go({ span: session.state.range }));
    byId("compare").addEventListener("click", () => this.toggleBaseline());
    byId("chart-kind").addEventListener("click", () => this.toggleChart());
    byId("all-time").addEventListener("click", () =>
      session.go({ range: null, span: null, baseline: null }),
    );
    new ResizeObserver(() => this.draw(session.range())).observe(canvas);
  }

  /** Above the views of threads, time must run one way only. */
  canShowHeat() {
    const { rows, state } = this.session;
    return Boolean(rows?.hasTimes) && state.view !== "threads" && state.view !== "order";
  }

  toggleChart() {
    if (this.canShowHeat())
      this.session.go({ chart: this.session.state.chart === "heat" ? "totals" : "heat" });
  }

  toggleBaseline() {
    const { baseline, range } = this.session.state;
    this.session.go({ baseline: baseline ? null : range });
  }

  /** @returns {Period} */
  span() {
    return this.session.state.span ?? this.session.rows?.period ?? [0, 1];
  }

  /**
   * What releasing the button here would choose.
   * @param {PointerEvent} event
   * @returns {Period | null}
   */
  periodUnder(event) {
    const { left, top } = this.canvas.getBoundingClientRect();
    const here = this.picture?.periodAt(event.clientX - left, event.clientY - top);
    if (!here) return null;
    const [from, to] = this.anchor ?? here;
    // Stacks are known only for whole steps.
    const step = (this.session.rows?.hasLevels && this.session.recording?.step) || 1;
    return [
      Math.floor(Math.min(here[0], from) / step) * step,
      Math.ceil(Math.max(here[1], to) / step) * step,
    ];
  }

  /** @param {PointerEvent} event */
  follow(event) {
    const { amount, rows, keeps } = this.session;
    const period = this.periodUnder(event);
    if (!period || !rows) return;
    if (this.anchor) this.draw(period);
    const isMatched = this.matchTest();
    let [total, matched] = [0, 0];
    rows.forEachIn(period, (row, weight) => {
      if (!keeps || keeps(row)) total += weight;
      if (isMatched?.(row)) matched += weight;
    });
    const extent = rows.hasTimes
      ? `in ${formatMillis(period[1] - period[0])}`
      : formatPlural(this.countWindows(period), "window");
    const figures = [["Total", amount(total), extent]];
    if (isMatched) figures.push(["Matched", amount(matched), formatShare(matched, total)]);
    const heading = element("div", "name", formatPeriod(...period));
    showTooltip(event.clientX, event.clientY, [heading, figureTable(figures)]);
  }

  /** @param {Period} period */
  countWindows(period) {
    const { rows } = this.session;
    if (rows?.isSnapshot) return rows.snapshotsFor(period).length;
    return rows?.windows.filter(({ start, end }) => hasMiddleIn(start, end, period)).length ?? 0;
  }

  /**
   * The range after a move to the left or right: by its own length, or to the next edge of a
   * window. Edges get past the overlapping windows of several JVMs.
   * @param {Period} range
   * @param {number} direction
   * @param {boolean} keepsStart
   * @returns {Period}
   */
  moved([start, end], direction, keepsStart) {
    const { rows } = this.session;
    if (rows?.hasTimes) {
      const distance = direction * (keepsStart ? Math.ceil((end - start) / 10) : end - start);
      return [keepsStart ? start : start + distance, end + distance];
    }
    /** @type {(edge: "start" | "end", from: number) => number} */
    const next = (edge, from) =>
      (rows?.windows ?? [])
        .map((window) => Math.round(window[edge]))
        .sort((a, b) => direction * (a - b))
        .find((time) => direction * (time - from) > 0) ?? Number.NaN;
    return [keepsStart ? start : next("start", start), next("end", end)];
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const { session, picture } = this;
    const whole = session.rows?.period;
    if (!direction || !picture || !whole || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    const { range, span } = session.state;
    if (!range) {
      const x = direction > 0 ? picture.axis.left + 0.01 : this.canvas.clientWidth - 1;
      return session.go({ range: [picture.periodAt(x, 0)[0], picture.periodAt(x, Infinity)[1]] });
    }
    const [start, end] = this.moved(range, direction, event.shiftKey);
    if (!(start < end && end > whole[0] && start < whole[1])) return;
    const [from, to] = this.span();
    const pan = direction > 0 ? Math.max(0, end - to) : Math.min(0, start - from);
    session.go({ range: [start, end], span: span && [from + pan, to + pan] });
  }

  /** @returns {import("./chart.js").RowTest} */
  matchTest() {
    const { matches, leaves, keeps } = this.session;
    return matches && ((row) => matches.nearest[leaves[row]] !== 0 && (!keeps || keeps(row)));
  }

  /** The levels of a long recording are finer than its stacks, but know no thread or match. */
  finestStep() {
    const { recording, keeps, matches } = this.session;
    return ((keeps || matches ? recording?.data.step : recording?.data.levelStep) ?? 0) / 1000;
  }

  /** @param {import("./rows.js").Rows} rows */
  makePicture(rows) {
    const { session, canvas } = this;
    const isHeat = canvas.classList.contains("heat");
    const size = { width: canvas.clientWidth, height: canvas.clientHeight - AXIS_HEIGHT };
    const inputs = [
      session.madeFor.filter,
      session.matches?.found,
      session.palette,
      isHeat,
      `${this.span()} ${size.width} ${size.height}`,
    ];
    if (!this.picture || inputs.some((input, at) => input !== this.pictured[at])) {
      this.pictured = inputs;
      this.picture = isHeat
        ? new HeatMap(rows, this.span(), size, session.keeps, this.matchTest(), this.finestStep())
        : new Chart(rows, this.span(), size, session.keeps, this.matchTest());
    }
    return this.picture;
  }

  /** @param {Period | null} range */
  draw(range) {
    const { canvas, session } = this;
    if (canvas.clientWidth === 0 || !session.rows) return;
    const picture = this.makePicture(session.rows);
    const context = prepareCanvas(canvas, canvas.clientWidth, canvas.clientHeight);
    const { baseline } = session.state;
    picture.draw(context);
    picture.axis.draw(context, picture.height);
    byId("cells").textContent = picture.detail;
    if (!range) return;
    context.beginPath();
    context.rect(picture.axis.left, 0, picture.axis.width, picture.height);
    picture.outline(context, range);
    if (baseline && String(baseline) !== String(range)) picture.outline(context, baseline);
    context.fillStyle = `${themeValue("background")}80`;
    context.fill("evenodd");
    for (const [colour, period] of Object.entries({ accent: range, ink: baseline })) {
      if (!period) continue;
      context.beginPath();
      picture.outline(context, period);
      context.setLineDash(period === baseline ? [4, 3] : []);
      context.lineWidth = 1.5;
      context.strokeStyle = themeValue(colour);
      context.stroke();
    }
  }

  /** @param {import("./rows.js").Rows} rows */
  caption(rows) {
    const { session } = this;
    const { stacks, amount } = session;
    const [range, baseline] = [session.range(), session.baseline()];
    const windows = formatPlural(rows.windows.length, "window");
    if (!range) return `${windows} · drag to choose a range`;
    const extent = rows.hasTimes
      ? formatMillis(range[1] - range[0])
      : `${formatCount(this.countWindows(range))} of ${windows}`;
    const text = `${formatPeriod(...range)} · ${extent} · total ${amount(stacks.total[0])}`;
    if (!baseline)
      return session.state.baseline && !session.comparison && this.canCompare()
        ? `${text} · now drag the range to compare with it`
        : text;
    const scale = Number(session.baselineScale().toPrecision(3));
    return `${text} · baseline ${amount(stacks.totalBefore[0])}${scale === 1 ? "" : `, scaled by ${scale}`}`;
  }

  canCompare() {
    return !["threads", "order"].includes(this.session.state.view);
  }

  show() {
    const { rows, state } = this.session;
    const { range, span, baseline, chart, view } = state;
    byId("timeline").hidden =
      !rows?.period || view === "requests" || (!rows.hasTimes && rows.windows.length < 2);
    if (!rows || byId("timeline").hidden) return;
    byId("range").textContent = this.caption(rows);
    byId("range").className = range ? "chosen" : "quiet";
    byId("magnify").hidden = !range || String(range) === String(span);
    byId("all-time").hidden = !range && !span;
    byId("compare").hidden = !range || !this.canCompare();
    byId("compare").textContent = baseline ? "Stop comparing" : "Compare";
    byId("chart-kind").hidden = !this.canShowHeat();
    byId("chart-kind").textContent = chart === "heat" ? "Totals" : "Heat map";
    this.canvas.classList.toggle("heat", chart === "heat" && this.canShowHeat());
    this.draw(range);
  }
}
