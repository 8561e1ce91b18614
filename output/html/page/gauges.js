// What the whole process did, above the tracks of its threads: CPU, heap and throttling.

import { Bins } from "./axis.js";
import { themeValue } from "./dom.js";
import { formatBytes, formatShare } from "./format.js";

export const GAUGE_HEIGHT = 30;

/** @typedef {{label: string, key: "cpu" | "heap" | "throttled", format: (level: number) => string}} Measure */
/** @typedef {Measure & {bins: Bins}} Gauge A bin for each pixel. */

/** @type {Measure[]} */
const MEASURES = [
  { label: "CPU", key: "cpu", format: (cores) => `${cores.toFixed(2)} cores` },
  { label: "Heap", key: "heap", format: formatBytes },
  { label: "Throttled", key: "throttled", format: (share) => formatShare(share, 1) },
];

/**
 * Those that the recording has. The levels of several processes add up.
 * @param {import("./recording.js").Reading[]} readings
 * @param {import("./axis.js").Axis} axis
 * @returns {Gauge[]}
 */
export function makeGauges(readings, axis) {
  return MEASURES.filter(({ key }) => readings.some((reading) => reading[key] > 0)).map(
    (measure) => {
      const bins = new Bins(axis.period[0], axis.grain, axis.width);
      for (const reading of readings) {
        const [level, length] = [reading[measure.key], reading.end - reading.start];
        if (level > 0) bins.add(reading.start, length, (level * length) / axis.grain);
      }
      return { ...measure, bins };
    },
  );
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {import("./axis.js").Axis} axis
 * @param {Gauge} gauge
 * @param {number} top
 */
export function drawGauge(context, axis, { label, key, format, bins }, top) {
  const [peak, bottom] = [bins.peak(), top + GAUGE_HEIGHT - 1];
  const line = new Path2D();
  bins.amounts.forEach((level, x) => {
    line.lineTo(axis.left + x, bottom - (level / (peak || 1)) * (GAUGE_HEIGHT - 6));
  });
  const area = new Path2D(line);
  area.lineTo(axis.left + axis.width, bottom);
  area.lineTo(axis.left, bottom);
  context.fillStyle = `${themeValue(`gauge-${key}`)}40`;
  context.fill(area);
  context.strokeStyle = themeValue(`gauge-${key}`);
  context.stroke(line);
  context.fillStyle = themeValue("ink");
  context.fillText(label, 4, top + GAUGE_HEIGHT / 2);
  const note = `≤ ${format(peak)}`;
  const x = axis.left - 8 - context.measureText(note).width;
  context.fillStyle = themeValue("quiet");
  if (x > context.measureText(label).width + 8) context.fillText(note, x, top + GAUGE_HEIGHT / 2);
  context.fillStyle = themeValue("line");
  context.fillRect(0, bottom, axis.left + axis.width, 1);
}
