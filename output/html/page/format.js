// Numbers and times, as people read them.

/** @typedef {[size: number, name: string, usedFrom?: number][]} Scale Units, largest first. */

/** @type {Scale} */
const TIME_SCALE = [
  [3600e9, "h", 2],
  [60e9, "min", 5],
  [1e9, "s"],
  [1e6, "ms"],
  [1e3, "µs"],
  [1, "ns"],
];

/** @type {Scale} */
const BYTE_SCALE = ["PiB", "TiB", "GiB", "MiB", "KiB", "B"].map((unit, place) => [
  1024 ** (5 - place),
  unit,
]);

/**
 * @param {number} value
 * @param {Scale} scale
 */
function formatScaled(value, scale) {
  if (value === 0) return "0";
  const [size, unit] =
    scale.find(([each, , usedFrom = 1]) => value >= each * usedFrom * 0.9995) ??
    scale[scale.length - 1];
  const scaled = value / size;
  return `${scaled >= 100 ? formatCount(scaled) : Number(scaled.toPrecision(3))} ${unit}`;
}

/** @param {number} nanoseconds */
export function formatDuration(nanoseconds) {
  return formatScaled(nanoseconds, TIME_SCALE);
}

/** @param {number} bytes */
export function formatBytes(bytes) {
  return formatScaled(bytes, BYTE_SCALE);
}

/** @param {number} count */
export function formatCount(count) {
  return Math.round(count).toLocaleString("en-US");
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function formatPlural(count, noun) {
  return `${formatCount(count)} ${noun}${Math.round(count) === 1 ? "" : "s"}`;
}

/**
 * Never rounds some to none, or most to all.
 * @param {number} part
 * @param {number} whole
 */
export function formatShare(part, whole) {
  const percent = whole > 0 ? (100 * part) / whole : 0;
  if (percent > 0 && percent < 0.01) return "<0.01%";
  if (percent > 99.99 && percent < 100 - 1e-9) return ">99.99%";
  return `${percent.toFixed(2)}%`;
}

/**
 * How to show a profile's counts.
 * @param {import("./data.js").Metadata} metadata
 * @returns {(count: number) => string}
 */
export function amountFormatter({ unit, interval }) {
  if (unit === "bytes") return formatBytes;
  if (unit === "nanoseconds") return formatDuration;
  if (unit === "intervals" && interval > 0) return (count) => formatDuration(count * interval);
  return formatCount;
}

/** @param {number} number */
function twoDigits(number) {
  return String(number).padStart(2, "0");
}

/** @param {number} time Milliseconds since 1970, as in the functions below. */
export function formatDay(time) {
  const date = new Date(time);
  return `${date.getFullYear()}-${twoDigits(date.getMonth() + 1)}-${twoDigits(date.getDate())}`;
}

/** @param {number} time */
export function formatClock(time) {
  const date = new Date(time);
  return [date.getHours(), date.getMinutes(), date.getSeconds()].map(twoDigits).join(":");
}

/** @param {number} time */
export function formatMoment(time) {
  return `${formatClock(time)}.${String(Math.floor(time) % 1000).padStart(3, "0")}`;
}

/** @param {number} milliseconds */
export function formatMillis(milliseconds) {
  return formatDuration(milliseconds * 1e6);
}

/**
 * In the reader's time zone, which it names.
 * @param {number} start
 * @param {number} end
 */
export function formatPeriod(start, end) {
  const east = -new Date(end).getTimezoneOffset();
  const minutes = Math.abs(east);
  const offset = `${east < 0 ? "−" : "+"}${twoDigits(Math.floor(minutes / 60))}:${twoDigits(minutes % 60)}`;
  const endDay = formatDay(end) === formatDay(start) ? "" : `${formatDay(end)} `;
  const clock = end - start < 10000 && (start % 1000 || end % 1000) ? formatMoment : formatClock;
  return `${formatDay(start)} ${clock(start)} – ${endDay}${clock(end)} UTC${east ? offset : ""}`;
}
