// What a change from one profile to another amounts to.

import { formatCount } from "./format.js";

/** Standard deviations. A page shows thousands of changes, so two would flag dozens by chance. */
const NOISE_DEVIATIONS = 3;

/** Counts from before are already scaled to match those from after. */
export class Comparison {
  /**
   * @param {number} afterPerSample What one sample counts for on each side, as scaled.
   * @param {number} beforePerSample
   * @param {[string, string]} [sides] What to call them, if they are two parts of one recording.
   */
  constructor(afterPerSample, beforePerSample, sides) {
    this.afterPerSample = afterPerSample;
    this.beforePerSample = beforePerSample;
    this.sides = sides ?? ["before", "after"];
    this.poolsSides = Boolean(sides);
  }

  /**
   * Takes the number of samples on each side to follow a Poisson distribution.
   * @param {number} after
   * @param {number} before
   */
  isNoise(after, before) {
    const variance = after * this.afterPerSample + before * this.beforePerSample;
    // Where one side has far fewer samples, its having none of something proves little.
    const pooled = this.poolsSides
      ? after * this.beforePerSample + before * this.afterPerSample
      : 0;
    return Math.abs(after - before) <= NOISE_DEVIATIONS * Math.sqrt(Math.max(variance, pooled));
  }

  /**
   * From -1, gone, to 1, new; 0 within noise.
   * @param {number} after
   * @param {number} before
   */
  strength(after, before) {
    return this.isNoise(after, before) ? 0 : (after - before) / Math.max(after, before);
  }

  /**
   * The CSS class of a change.
   * @param {number} after
   * @param {number} before
   */
  verdict(after, before) {
    if (this.isNoise(after, before)) return "noise";
    return after > before ? "more" : "less";
  }
}

/**
 * @param {number} change
 * @param {(size: number) => string} format
 */
export function formatSigned(change, format) {
  const size = format(Math.abs(change));
  if (size === format(0)) return size;
  return `${change < 0 ? "−" : "+"}${size}`;
}

/**
 * @param {number} after
 * @param {number} before
 */
export function formatGrowth(after, before) {
  if (after === before) return "0%";
  if (before === 0) return "new";
  if (after === 0) return "gone";
  if (after > 20 * before) return `×${formatCount(after / before)}`;
  const percent = (100 * (after - before)) / before;
  return `${formatSigned(percent, (size) => (size < 10 ? size.toFixed(1) : formatCount(size)))}%`;
}
