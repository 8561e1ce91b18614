// The timeline as a chart of totals: how busy each moment was, and the part that a search matched.

import { Axis, Bins } from "./axis.js";
import { themeValue } from "./dom.js";
import { LEVEL, OF_REQUESTS, UNTIMED } from "./rows.js";

/** @typedef {import("./state.js").Period} Period */
/** @typedef {import("./rows.js").Rows} Rows */
/** @typedef {((row: number) => boolean) | null} RowTest */

/**
 * Adds an event's rows to bins. A snapshot stands as a level for as long as its window.
 * @param {Bins} bins
 * @param {Rows} rows
 * @param {RowTest} keeps
 */
export function fillBins(bins, rows, keeps) {
  const { time, duration, weight, flags, windows } = rows;
  const byId = new Map(rows.isSnapshot ? windows.map((window) => [window.id, window]) : []);
  const lengths = windows.map(({ start, end }) => end - start).sort((a, b) => a - b);
  // The rate of a very short window is mostly chance, and must not dwarf the others.
  const leastLength = lengths[lengths.length >> 1] / 4;
  const wanted = rows.hasLevels && !keeps ? LEVEL : 0;
  const end = bins.start + bins.step * bins.amounts.length;
  for (let row = 0; row < rows.count && time[row] < end; row++) {
    if ((flags[row] & (OF_REQUESTS | LEVEL)) !== wanted || (keeps && !keeps(row))) continue;
    const window = rows.isSnapshot && byId.get(rows.peer[row]);
    if (window) {
      const length = window.end - window.start;
      bins.add(window.start, length, (weight[row] * length) / bins.step);
    } else {
      const damping =
        flags[row] & UNTIMED && duration[row] < leastLength ? duration[row] / leastLength : 1;
      bins.add(time[row], duration[row], weight[row] * damping);
    }
  }
  return bins;
}

export class Chart {
  /**
   * @param {Rows} rows
   * @param {Period} span
   * @param {{width: number, height: number}} size Above the axis.
   * @param {RowTest} keeps
   * @param {RowTest} isMatched
   */
  constructor(rows, span, { width, height }, keeps, isMatched) {
    this.rows = rows;
    this.height = height;
    this.axis = new Axis(span, 0, width);
    this.detail = "";
    // A bin that is shorter than a few intervals would show only the beat of the timer.
    const interval = rows.event.metadata.unit === "intervals" ? rows.millisEach : 5;
    const step = rows.hasTimes
      ? Math.ceil((2 * this.axis.grain) / interval / 2) * interval * 2
      : this.axis.grain;
    const count = Math.ceil((span[1] - span[0]) / step);
    this.bins = fillBins(new Bins(span[0], step, count), rows, keeps);
    this.matched = isMatched && fillBins(new Bins(span[0], step, count), rows, isMatched);
  }

  /**
   * The stretch of time at a point: a bin, or the windows there if they cannot be cut.
   * @param {number} x
   * @returns {Period}
   */
  periodAt(x) {
    const time = this.axis.timeAt(x);
    const { start, step } = this.bins;
    const from = start + Math.floor((time - start) / step) * step;
    const wholes = this.rows.windows.filter(
      (window) =>
        (this.rows.isSnapshot || !window.hasTimes) && window.start <= time && time < window.end,
    );
    if (wholes.length === 0) return [Math.floor(from), Math.ceil(from + step)];
    /** @param {import("./recording.js").Window} window */
    const distance = (window) => Math.abs(window.start + window.end - 2 * time);
    const [nearest] = wholes.sort((a, b) => distance(a) - distance(b));
    return [Math.round(nearest.start), Math.round(nearest.end)];
  }

  /** @param {CanvasRenderingContext2D} context */
  draw(context) {
    const peak = this.bins.peak();
    this.drawLevels(context, this.bins, peak, themeValue("bar"));
    if (this.matched) this.drawLevels(context, this.matched, peak, themeValue("match"));
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Bins} bins
   * @param {number} peak
   * @param {string} colour
   */
  drawLevels(context, { start, step, amounts }, peak, colour) {
    context.fillStyle = colour;
    amounts.forEach((amount, bin) => {
      const [left, right] = [bin, bin + 1].map((edge) =>
        Math.round(this.axis.xOf(start + edge * step)),
      );
      const height = Math.max(1, (amount / peak) * (this.height - 3));
      if (amount > 0) context.fillRect(left, this.height - height, right - left, height);
    });
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Period} period
   */
  outline(context, period) {
    const [left, right] = period.map((time) => Math.round(this.axis.xOf(time)));
    context.rect(left, 0.5, Math.max(1, right - left), this.height);
  }
}
