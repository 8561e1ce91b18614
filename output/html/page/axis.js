// A period of time laid across a canvas, and its ticks.

import { themeValue } from "./dom.js";
import { formatClock, formatDay, formatMoment } from "./format.js";

/** @typedef {import("./state.js").Period} Period */

export const AXIS_HEIGHT = 17;
const MIN_TICK_DISTANCE = 96;
const DAY = 86400e3;
const TICKS = [
  1, 2, 5, 10, 20, 50, 100, 200, 500, 1e3, 2e3, 5e3, 10e3, 15e3, 30e3, 60e3, 120e3, 300e3, 600e3,
  900e3, 1800e3, 3600e3, 7200e3, 10800e3, 21600e3, 43200e3,
];

export class Axis {
  /**
   * @param {Period} period
   * @param {number} left In pixels.
   * @param {number} width
   */
  constructor(period, left, width) {
    this.period = period;
    this.left = left;
    this.width = Math.max(1, Math.floor(width));
    /** Milliseconds for each pixel. */
    this.grain = (period[1] - period[0]) / this.width;
  }

  /** @param {number} time */
  xOf(time) {
    return this.left + (time - this.period[0]) / this.grain;
  }

  /** @param {number} x */
  timeAt(x) {
    return this.period[0] + Math.max(0, Math.min(x - this.left, this.width)) * this.grain;
  }

  /**
   * Draws the axis below a line.
   * @param {CanvasRenderingContext2D} context
   * @param {number} y
   */
  draw(context, y) {
    const [start, end] = this.period;
    const least = this.grain * MIN_TICK_DISTANCE;
    const tick = TICKS.find((each) => each >= least) ?? Math.ceil(least / DAY) * DAY;
    const zone = new Date(start).getTimezoneOffset() * 60000;
    context.font = `11px ${themeValue("font")}`;
    context.textBaseline = "alphabetic";
    context.fillStyle = themeValue("line");
    context.fillRect(this.left, y, this.width, 1);
    context.fillStyle = themeValue("quiet");
    for (let time = Math.ceil((start - zone) / tick) * tick + zone; time < end; time += tick) {
      const clock = tick < 1000 ? formatMoment(time) : formatClock(time);
      const isDay = tick >= DAY || clock === "00:00:00";
      const label = isDay ? formatDay(time) : tick < 60e3 ? clock : clock.slice(0, 5);
      const x = Math.round(this.xOf(time));
      context.fillRect(x, y + 1, 1, 5);
      if (x + 4 + context.measureText(label).width < this.left + this.width)
        context.fillText(label, x + 4, y + 13);
    }
  }
}

/** Amounts in equal steps of time. */
export class Bins {
  /**
   * @param {number} start
   * @param {number} step
   * @param {number} count
   */
  constructor(start, step, count) {
    this.start = start;
    this.step = step;
    this.amounts = new Float64Array(count);
  }

  /**
   * Spreads an amount evenly over a time, which may be an instant.
   * @param {number} time
   * @param {number} duration
   * @param {number} amount
   */
  add(time, duration, amount) {
    const { amounts } = this;
    const from = (time - this.start) / this.step;
    const to = from + duration / this.step;
    const first = Math.floor(from);
    if (to <= first + 1) {
      if (first >= 0 && first < amounts.length) amounts[first] += amount;
      return;
    }
    const [last, rate] = [Math.min(to, amounts.length), amount / (to - from)];
    for (let bin = Math.max(0, first); bin < last; bin++)
      amounts[bin] += rate * (Math.min(to, bin + 1) - Math.max(from, bin));
  }

  peak() {
    return this.amounts.reduce((most, amount) => Math.max(most, amount), 0);
  }
}
