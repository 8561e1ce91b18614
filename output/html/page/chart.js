// Draws the timeline: how busy each moment was, the part that a search matched, and the time axis.

import { prepareCanvas, themeValue } from "./dom.js";
import { formatClock, formatDay } from "./format.js";

/** @typedef {import("./state.js").Period} Period */

const AXIS_HEIGHT = 16;
const MIN_TICK_DISTANCE = 84;
const DAY_SECONDS = 86400;
const TICK_SECONDS = [
  1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200,
];

export class Chart {
  /**
   * @param {HTMLCanvasElement} canvas
   * @param {import("./data.js").Step[]} steps
   * @param {Period} span
   */
  constructor(canvas, steps, span) {
    this.steps = steps;
    this.span = span;
    this.width = canvas.clientWidth;
    this.height = canvas.clientHeight - AXIS_HEIGHT;
    this.columns = Math.round(this.width * window.devicePixelRatio);
    this.context = prepareCanvas(canvas, this.width, canvas.clientHeight);
  }

  /** @param {number} time */
  xOf(time) {
    return ((time - this.span[0]) / (this.span[1] - this.span[0])) * this.width;
  }

  /**
   * Spreads each step's count over the columns that it covers, so that the windows of several JVMs
   * add up, and a short window is not mistaken for a quiet one.
   * @param {number[]} counts By step.
   */
  spread(counts) {
    const levels = new Float64Array(this.columns);
    const ratio = this.columns / this.width;
    this.steps.forEach((step, place) => {
      const left = this.xOf(step.start) * ratio;
      const right = Math.max(this.xOf(step.end) * ratio, left + 1e-3);
      const last = Math.min(right, this.columns);
      for (let column = Math.max(0, Math.floor(left)); column < last; column++) {
        const overlap = Math.min(right, column + 1) - Math.max(left, column);
        levels[column] += (counts[place] * overlap) / (right - left);
      }
    });
    return levels;
  }

  /**
   * @param {Period | null} range
   * @param {number[] | null} matched By step.
   */
  draw(range, matched) {
    const levels = this.spread(this.steps.map((step) => step.total));
    const peak = levels.reduce((most, level) => Math.max(most, level), 0);
    const [left, right] = range ? range.map((time) => this.xOf(time)) : [0, this.width];
    this.drawAxis();
    if (range) this.drawRange(left, right);
    this.drawLevels(levels, peak, themeValue("bar"), left, right);
    if (matched) this.drawLevels(this.spread(matched), peak, themeValue("match"), left, right);
  }

  /**
   * @param {Float64Array} levels
   * @param {number} peak
   * @param {string} colour
   * @param {number} left Of the range, outside which the bars are faded.
   * @param {number} right
   */
  drawLevels(levels, peak, colour, left, right) {
    const { context } = this;
    const pixel = 1 / window.devicePixelRatio;
    context.fillStyle = colour;
    levels.forEach((level, column) => {
      if (level === 0) return;
      const [x, height] = [column * pixel, Math.max(1, (level / peak) * (this.height - 3))];
      context.globalAlpha = x + pixel > left && x < right ? 1 : 0.35;
      context.fillRect(x, this.height - height, pixel, height);
    });
    context.globalAlpha = 1;
  }

  /**
   * @param {number} left
   * @param {number} right
   */
  drawRange(left, right) {
    const { context, height } = this;
    context.fillStyle = themeValue("accent");
    context.globalAlpha = 0.12;
    context.fillRect(left, 0, right - left, height);
    context.globalAlpha = 1;
    context.fillRect(Math.round(left) - 1, 0, 1, height + 1);
    context.fillRect(Math.round(right), 0, 1, height + 1);
  }

  drawAxis() {
    const { context, height, span } = this;
    const least = ((span[1] - span[0]) / 1000) * (MIN_TICK_DISTANCE / this.width);
    const seconds =
      TICK_SECONDS.find((tick) => tick >= least) ?? Math.ceil(least / DAY_SECONDS) * DAY_SECONDS;
    const tick = seconds * 1000;
    const zone = new Date(span[0]).getTimezoneOffset() * 60000;
    context.font = `11px ${themeValue("font")}`;
    context.fillStyle = themeValue("line");
    context.fillRect(0, height, this.width, 1);
    context.fillStyle = themeValue("quiet");
    for (
      let time = Math.ceil((span[0] - zone) / tick) * tick + zone;
      time < span[1];
      time += tick
    ) {
      const clock = formatClock(time);
      const isDay = seconds >= DAY_SECONDS || clock === "00:00:00";
      const label = isDay ? formatDay(time) : clock.slice(0, seconds < 60 ? 8 : 5);
      const x = Math.round(this.xOf(time));
      context.fillRect(x, height + 1, 1, 5);
      if (x + 4 + context.measureText(label).width < this.width)
        context.fillText(label, x + 4, height + 13);
    }
  }
}
