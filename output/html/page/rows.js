// One event's samples and waits, in columns and in order of time.

import { Unpacker } from "./data.js";

/** @typedef {import("./state.js").Period} Period */
/** @typedef {import("./recording.js").Window} Window */

/** As in sample_log.h and tables.h. */
export const [JOINED, CONTINUES, PINNED, UNTIMED, OF_REQUESTS, LEVEL] = [1, 2, 4, 16, 32, 64];
export const [SNAPSHOT, DETAIL_ONLY, STATE_LEAF] = [1, 2, 4];
export const [HAS_LINES, HAS_NATIVE] = [1, 2];

/**
 * A window without times counts whole, where its middle is.
 * @param {number} start
 * @param {number} end
 * @param {Period} period
 */
export function hasMiddleIn(start, end, [from, to]) {
  return 2 * from <= start + end && start + end < 2 * to;
}

export class Rows {
  /**
   * @param {import("./data.js").EventData} event
   * @param {Window[]} windows Those that have the event.
   * @param {import("./recording.js").Recording} recording
   */
  constructor(event, windows, recording) {
    const count = event.rowCount;
    this.event = event;
    this.count = count;
    this.windows = windows.sort((a, b) => a.start - b.start);
    this.isSnapshot = (event.traits & SNAPSHOT) !== 0;
    /** The weight lies evenly between the time and the end of the duration, in milliseconds. */
    this.time = new Float64Array(count);
    this.duration = new Float64Array(count);
    this.weight = new Float64Array(count);
    this.stack = new Int32Array(count);
    this.labels = new Int32Array(count);
    this.thread = new Int32Array(count);
    /** A lock's holder, a holder's waiter, or a snapshot's window. */
    this.peer = new Int32Array(count);
    this.request = new Int32Array(count);
    /** For how long a wait had lasted when its window began. */
    this.lead = new Uint32Array(count);
    this.state = new Uint8Array(count);
    this.flags = new Uint8Array(count);
    this.unpack();

    const isDated = windows.length > 0 && windows[0].start > 0;
    const end = windows.reduce((latest, window) => Math.max(latest, window.end), 0);
    /** @type {Period | null} Null unless every window says when it was recorded. */
    this.period = isDated
      ? [Math.floor(windows[0].start), Math.ceil(Math.max(end, windows[0].start + 1))]
      : null;
    this.hasTimes = isDated && !this.isSnapshot && windows.some((window) => window.hasTimes);
    this.hasLevels = recording.step > 0 && !this.isSnapshot;
    const { unit, interval } = event.metadata;
    /** The milliseconds that a weight of 1 stands for; 0 if weights are not times. */
    this.millisEach = unit === "intervals" ? interval / 1e6 : unit === "nanoseconds" ? 1e-6 : 0;
    this.offers = {
      threads: this.thread.some(Boolean),
      labels: this.labels.some(Boolean),
      lines: this.stack.some((node) => recording.contents[node] & HAS_LINES),
      native: this.stack.some((node) => recording.contents[node] & HAS_NATIVE),
    };
    /** @type {{first: Int32Array, rows: Int32Array, ends: Float64Array} | null} */
    this.tracks = null;
  }

  /** Mirrors write_rows() in recording_data.c. */
  unpack() {
    const numbers = new Unpacker(this.event.rows);
    const fields = new Float64Array(9);
    for (let row = 0, time = 0; row < this.count; row++) {
      time += numbers.next();
      for (let changed = numbers.next(), field = 0; changed; changed >>= 1, field++)
        if (changed & 1) fields[field] = numbers.next();
      this.time[row] = time / 1000;
      this.stack[row] = fields[0];
      this.thread[row] = fields[1];
      this.weight[row] = fields[2];
      this.duration[row] = fields[3] / 1000;
      this.request[row] = fields[4];
      this.state[row] = fields[5] & 15;
      this.flags[row] = fields[5] >> 4;
      this.labels[row] = fields[6];
      this.peer[row] = fields[7];
      this.lead[row] = fields[8];
    }
  }

  /**
   * Each process's last snapshot in a period, or else its first after.
   * @param {Period | null} period
   */
  snapshotsFor(period) {
    /** @type {Map<number, Window>} */
    const chosen = new Map();
    for (const window of this.windows) {
      if (period && (window.end <= period[0] + 1 || window.start >= period[1] - 1)) continue;
      const process = window.process || -1 - window.id;
      if (!chosen.has(process) || !period || window.end <= period[1] + 1)
        chosen.set(process, window);
    }
    return [...chosen.values()];
  }

  /**
   * Visits the rows that count in a period, each with its share. The commands round alike.
   * @param {Period | null} period
   * @param {(row: number, weight: number) => void} visit
   */
  forEachIn(period, visit) {
    const { time, duration, weight, flags, count } = this;
    if (this.isSnapshot) {
      const chosen = new Set(this.snapshotsFor(period).map(({ id }) => id));
      for (let row = 0; row < count; row++) if (chosen.has(this.peer[row])) visit(row, weight[row]);
      return;
    }
    const [from, to] = period ?? [-Infinity, Infinity];
    for (let row = 0; row < count && time[row] < to; row++) {
      const start = time[row];
      const length = duration[row];
      if (start + length < from || flags[row] & (OF_REQUESTS | LEVEL)) continue;
      if (start >= from && start + length <= to) visit(row, weight[row]);
      else if (flags[row] & UNTIMED) {
        if (hasMiddleIn(start, start + length, [from, to])) visit(row, weight[row]);
      } else {
        const share = this.weightBefore(row, to) - this.weightBefore(row, from);
        if (share > 0) visit(row, share);
      }
    }
  }

  /**
   * @param {number} row One with a duration.
   * @param {number} moment
   */
  weightBefore(row, moment) {
    const micros = Math.round((moment - this.time[row]) * 1000);
    const length = Math.round(this.duration[row] * 1000);
    return Math.floor((this.weight[row] * Math.max(0, Math.min(micros, length))) / length + 0.5);
  }

  /**
   * Sorts the rows by thread, and finds where each ends on its track. A sample is as long as the
   * time that it stands for, but ends where the next begins if only the timer's jitter is between.
   */
  makeTracks() {
    const { count, thread, time } = this;
    const first = new Int32Array(thread.reduce((most, id) => Math.max(most, id), 0) + 2);
    for (let row = 0; row < count; row++) first[thread[row] + 1]++;
    for (let id = 1; id < first.length; id++) first[id] += first[id - 1];
    const [places, rows, ends] = [first.slice(), new Int32Array(count), new Float64Array(count)];
    const jitter = this.event.metadata.unit === "intervals" ? 1.5 * this.millisEach : -Infinity;
    for (let row = 0; row < count; row++) {
      const place = places[thread[row]]++;
      const previous = place > first[thread[row]] ? rows[place - 1] : -1;
      rows[place] = row;
      ends[row] = time[row] + (this.duration[row] || this.weight[row] * this.millisEach);
      if (previous < 0 || (this.flags[previous] | this.flags[row]) & ~(CONTINUES | PINNED))
        continue;
      const gap = time[row] - ends[previous];
      if (time[row] > time[previous] && Math.abs(gap) <= jitter) ends[previous] = time[row];
    }
    this.tracks = { first, rows, ends };
    return this.tracks;
  }

  /**
   * A thread's rows, in order of time.
   * @param {number} thread
   */
  ofThread(thread) {
    const { first, rows } = this.tracks ?? this.makeTracks();
    return rows.subarray(first[thread + 1] ? first[thread] : 0, first[thread + 1] ?? 0);
  }

  /** @param {number} row */
  endOf(row) {
    return (this.tracks ?? this.makeTracks()).ends[row];
  }

  /** @param {number} row */
  isJoined(row) {
    return (this.flags[row] & JOINED) !== 0;
  }

  /** @param {number} row */
  isTimed(row) {
    return (this.flags[row] & (UNTIMED | OF_REQUESTS | LEVEL)) === 0;
  }

  /**
   * The start and the end of a wait, of which each window has a piece.
   * @param {number} row
   * @returns {Period}
   */
  wholeWait(row) {
    const start = this.time[row] - this.lead[row];
    let last = row;
    for (const next of this.flags[row] & CONTINUES ? this.ofThread(this.thread[row]) : []) {
      if (next > last && Math.abs(this.time[next] - this.lead[next] - start) < 2) last = next;
    }
    return [start, this.duration[last] ? this.time[last] + this.duration[last] : this.endOf(last)];
  }
}
