// The timeline as a heat map. Time runs down each column and then on to the next, so that what
// recurs at a steady pace makes a stripe.

import { Axis, Bins } from "./axis.js";
import { fillBins } from "./chart.js";
import { element, themeValue } from "./dom.js";
import { formatMillis } from "./format.js";

/** @typedef {import("./state.js").Period} Period */

const HEAT_ROWS = 50;
const HEAT_GUTTER = 46;
const LEAST_COLUMN_WIDTH = 2;
/** As a share of the ramp of colours. */
const LEAST_MEDIAN_LEVEL = 0.25;
/** The milliseconds of a column. */
const COLUMN_LENGTHS = [
  1e3, 2e3, 5e3, 10e3, 30e3, 60e3, 120e3, 300e3, 600e3, 1800e3, 3600e3, 21600e3,
];

/**
 * 256 colours, from the least to the most, four bytes each.
 * @param {string[]} stops Properties of theme.css.
 */
function rampThrough(stops) {
  const context = /** @type {CanvasRenderingContext2D} */ (element("canvas").getContext("2d"));
  const gradient = context.createLinearGradient(0, 0, 256, 0);
  for (const [place, stop] of stops.entries())
    gradient.addColorStop(place / (stops.length - 1), themeValue(stop));
  context.fillStyle = gradient;
  context.fillRect(0, 0, 256, 1);
  return new Uint32Array(context.getImageData(0, 0, 256, 1).data.buffer);
}

export class HeatMap {
  /**
   * @param {import("./rows.js").Rows} rows
   * @param {Period} span
   * @param {{width: number, height: number}} size Above the axis.
   * @param {import("./chart.js").RowTest} keeps
   * @param {import("./chart.js").RowTest} isMatched
   * @param {number} step The shortest time that the rows tell apart.
   */
  constructor(rows, [from, to], { width, height }, keeps, isMatched, step) {
    const room = width - HEAT_GUTTER;
    const least = Math.max(
      ((to - from) * LEAST_COLUMN_WIDTH) / room,
      Math.min(step * HEAT_ROWS, (to - from) / 48),
    );
    this.column =
      COLUMN_LENGTHS.find((length) => length >= least) ?? Math.ceil(least / 86400e3) * 86400e3;
    this.rowCount = Math.max(1, Math.min(HEAT_ROWS, Math.floor(this.column / step)));
    this.cell = this.column / this.rowCount;
    this.start = Math.floor(from / this.column) * this.column;
    this.columnCount = Math.ceil((to - this.start) / this.column);
    this.height = height;
    this.axis = new Axis(
      [this.start, this.start + this.columnCount * this.column],
      HEAT_GUTTER,
      room,
    );
    this.detail = `cells of ${formatMillis(this.cell)}${isMatched ? ", matches only" : ""}`;
    this.bins = fillBins(
      new Bins(this.start, this.cell, this.columnCount * this.rowCount),
      rows,
      isMatched ?? keeps,
    );
    this.picture = this.paint(
      rampThrough(
        isMatched ? ["heat-none", "match"] : ["heat-none", "heat-low", "heat-middle", "heat-high"],
      ),
    );
  }

  /**
   * A pixel for each cell. A few extreme cells do not set the scale, and where many do, it bends so
   * that the median cell still has a colour.
   * @param {Uint32Array} ramp
   */
  paint(ramp) {
    const { amounts } = this.bins;
    const used = amounts.filter((amount) => amount > 0).sort();
    const peak = used[Math.floor(used.length * 0.998)];
    const median = used[used.length >> 1] / peak;
    const power = median < LEAST_MEDIAN_LEVEL ? Math.log(LEAST_MEDIAN_LEVEL) / Math.log(median) : 1;
    const image = new ImageData(this.columnCount, this.rowCount);
    const pixels = new Uint32Array(image.data.buffer);
    amounts.forEach((amount, cell) => {
      const level = amount > 0 ? Math.min(255, 16 + Math.round(239 * (amount / peak) ** power)) : 0;
      pixels[(cell % this.rowCount) * this.columnCount + Math.floor(cell / this.rowCount)] =
        ramp[level];
    });
    const picture = Object.assign(element("canvas"), { width: image.width, height: image.height });
    picture.getContext("2d")?.putImageData(image, 0, 0);
    return picture;
  }

  /**
   * @param {number} x
   * @param {number} y
   * @returns {Period}
   */
  periodAt(x, y) {
    const column = Math.min(
      this.columnCount - 1,
      Math.floor((this.axis.timeAt(x) - this.start) / this.column),
    );
    const row = Math.max(
      0,
      Math.min(this.rowCount - 1, Math.floor((y / this.height) * this.rowCount)),
    );
    const from = this.start + column * this.column + row * this.cell;
    return [Math.round(from), Math.round(from + this.cell)];
  }

  /** @param {CanvasRenderingContext2D} context */
  draw(context) {
    context.imageSmoothingEnabled = false;
    context.drawImage(this.picture, HEAT_GUTTER, 0, this.axis.width, this.height);
    context.font = `11px ${themeValue("font")}`;
    context.fillStyle = themeValue("quiet");
    context.textAlign = "right";
    for (const [place, baseline] of /** @type {const} */ (["top", "middle", "bottom"]).entries()) {
      context.textBaseline = baseline;
      context.fillText(
        formatMillis((this.column * place) / 2),
        HEAT_GUTTER - 5,
        (this.height * place) / 2,
      );
    }
    context.textAlign = "left";
  }

  /**
   * A period is the end of one column, whole ones, and the start of another.
   * @param {CanvasRenderingContext2D} context
   * @param {Period} period
   */
  outline(context, period) {
    const [start, end] = this.axis.period;
    const [from, to] = period.map(
      (time) => (Math.max(start, Math.min(time, end)) - start) / this.column,
    );
    const [first, last] = [Math.floor(from), Math.ceil(to) - 1];
    const [top, bottom] = [(from - first) * this.height, (to - last) * this.height];
    /** @param {number} column */
    const x = (column) => Math.round(this.axis.xOf(start + column * this.column));
    if (first >= last) return context.rect(x(first), top, x(last + 1) - x(first), bottom - top);
    const corners = [
      [first, top],
      [first + 1, top],
      [first + 1, 0],
      [last + 1, 0],
      [last + 1, bottom],
      [last, bottom],
      [last, this.height],
      [first, this.height],
    ];
    context.moveTo(x(first), top);
    for (const [column, y] of corners) context.lineTo(x(column), y);
    context.closePath();
  }
}
