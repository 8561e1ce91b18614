// Draws how long the requests of one name took. Both scales are logarithmic, so that the few slow
// ones show beside the many typical ones.

import { AXIS_HEIGHT } from "./axis.js";
import { prepareCanvas, themeValue } from "./dom.js";
import { formatDuration } from "./format.js";

const BAR_WIDTH = 9;

export class Histogram {
  /**
   * @param {HTMLCanvasElement} canvas
   * @param {import("./requests.js").Distribution} distribution
   */
  constructor(canvas, distribution) {
    const { buckets } = distribution;
    this.canvas = canvas;
    this.distribution = distribution;
    this.low = Math.log(Math.max(1, buckets[0].from) / 1.3);
    this.range = Math.log(buckets[buckets.length - 1].to * 1.3) - this.low;
    // A bar is at least as wide as a bucket, or some would be empty by chance.
    const count = Math.max(
      1,
      Math.floor(Math.min(canvas.clientWidth / BAR_WIDTH, this.range * 16)),
    );
    /** @type {import("./requests.js").Bucket[][]} */
    this.bars = Array.from({ length: count }, () => []);
    for (const bucket of buckets)
      this.bars[Math.floor(this.shareOf(bucket.from) * count)].push(bucket);
  }

  /** @param {number} duration */
  shareOf(duration) {
    return (Math.log(Math.max(1, duration)) - this.low) / this.range;
  }

  /**
   * The requests of the bar at a point; undefined if it has none.
   * @param {number} x
   */
  groupAt(x) {
    const bar = this.bars[Math.floor((x / this.canvas.clientWidth) * this.bars.length)];
    return bar?.length ? this.distribution.group(bar[0].from, bar[bar.length - 1].to) : undefined;
  }

  draw() {
    const { canvas, bars } = this;
    const { slow, typical } = this.distribution;
    const [width, height] = [canvas.clientWidth, canvas.clientHeight - AXIS_HEIGHT];
    const context = prepareCanvas(canvas, width, canvas.clientHeight);
    const counts = bars.map((bar) => bar.reduce((sum, { count }) => sum + count, 0));
    const [peak, step] = [Math.log1p(Math.max(...counts)), width / bars.length];
    bars.forEach((bar, place) => {
      /** @param {import("./data.js").Group} group */
      const has = ({ from, to, count }) =>
        count > 0 && bar.some((bucket) => from <= bucket.from && bucket.from < to);
      const size = (Math.log1p(counts[place]) / peak) * (height - 2);
      context.fillStyle = themeValue(has(slow) ? "more" : has(typical) ? "less" : "crumbs");
      context.fillRect(
        Math.round(place * step),
        height - size,
        Math.round((place + 1) * step) - Math.round(place * step) - 1,
        size,
      );
    });
    context.fillStyle = themeValue("line");
    context.fillRect(0, height, width, 1);
    context.fillStyle = themeValue("quiet");
    context.font = `11px ${themeValue("font")}`;
    for (let power = 1, free = 0; power < 1e15; power *= 10) {
      for (const tick of [power, 2 * power, 5 * power]) {
        const x = Math.round(this.shareOf(tick) * width);
        if (x < free || x > width - 44) continue;
        context.fillRect(x, height + 1, 1, 5);
        context.fillText(formatDuration(tick), x + 4, height + 13);
        free = x + 56;
      }
    }
  }
}
