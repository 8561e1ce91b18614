// The tables that all events of a recording share. Times are milliseconds since 1970.

import { unpackColumns } from "./data.js";
import { isNativeKind } from "./kinds.js";
import { HAS_LINES, HAS_NATIVE, Rows } from "./rows.js";

/** @typedef {import("./state.js").Period} Period */
/** @typedef {{start: number, end: number, process: number, events: number, hasTimes: boolean, id: number}} Window */
/** @typedef {{start: number, end: number, cpu: number, throttled: number, heap: number}} Reading Negative where unknown. */
/** @typedef {{name: string, key: string, frame: string, pool: string}} Thread */

/** @param {[string, number, number]} thread */
function describeThread([name, id, isVirtual]) {
  const mark = isVirtual ? "virtual" : id || !name.includes("*") ? `tid=${id}` : "pool";
  const shown = name || (isVirtual ? "virtual" : "unnamed");
  return {
    name: shown,
    key: id ? `${shown} (${id})` : shown,
    frame: `[${name}${name ? " " : ""}${mark}]`,
    pool: shown.replace(/\d+/g, "*"),
  };
}

export class Recording {
  /** @param {import("./data.js").RecordingData} data */
  constructor(data) {
    this.data = data;
    this.texts = data.texts;
    this.step = data.step / 1000;
    const [name, kind, line] = unpackColumns(data.frames, 3);
    this.frames = { name, kind, line };
    const [distance, frame] = unpackColumns(data.nodes, 2, 1);
    this.nodes = { parent: distance.map((back, node) => node - back), frame };
    /** By node, what its stack has somewhere. */
    this.contents = new Uint8Array(frame.length);
    const ofFrame = kind.map(
      (each, id) => (line[id] && HAS_LINES) | (isNativeKind(each) ? HAS_NATIVE : 0),
    );
    for (let node = 1; node < frame.length; node++)
      this.contents[node] = this.contents[this.nodes.parent[node]] | ofFrame[frame[node]];
    /** @type {Thread[]} */
    this.threads = data.threads.map(describeThread);

    const [start, end, process, events, hasTimes] = unpackColumns(data.windows, 5);
    /** @type {Window[]} */
    this.windows = start.map((_, id) => ({
      id,
      start: start[id] / 1000,
      end: end[id] / 1000,
      process: process[id],
      events: events[id],
      hasTimes: hasTimes[id] > 0,
    }));
    const [time, span, cpu, throttled, heap] = unpackColumns(data.readings, 5);
    /** @type {Reading[]} */
    this.readings = time.map((_, id) => ({
      start: (time[id] - span[id]) / 1000,
      end: time[id] / 1000,
      cpu: (cpu[id] - 1) / span[id],
      throttled: (throttled[id] - 1) / span[id],
      heap: heap[id] - 1,
    }));
    /** @type {Map<string, Rows>} */
    this.unpacked = new Map();
  }

  /**
   * An event's rows, which are unpacked when they are first wanted.
   * @param {string} name
   */
  rowsOf(name) {
    const id = this.data.events.findIndex((event) => event.name === name);
    if (id >= 0 && !this.unpacked.has(name)) {
      const windows = this.windows.filter(({ events }) => (events >>> id) & 1);
      this.unpacked.set(name, new Rows(this.data.events[id], windows, this));
    }
    return this.unpacked.get(name);
  }

  /**
   * The names of a stack's frames, from its leaf.
   * @param {number} stack
   */
  namesOf(stack) {
    const names = [];
    for (let node = stack; node !== 0; node = this.nodes.parent[node]) {
      const frame = this.nodes.frame[node];
      names.push({ name: this.texts[this.frames.name[frame]], kind: this.frames.kind[frame] });
    }
    return names;
  }

  /**
   * 1 for each thread with a key. Several processes may each have one.
   * @param {string} key
   */
  threadsWith(key) {
    return Uint8Array.from(this.threads, (thread, id) => Number(id > 0 && thread.key === key));
  }

  /**
   * The ids of a trace's requests.
   * @param {string} trace
   */
  requestsOf(trace) {
    const { traces } = this.data;
    const ids = [];
    const wanted =
      /^[0-9a-f]*[1-9a-f][0-9a-f]*$/i.test(trace.slice(0, 33)) &&
      trace.toLowerCase().padStart(32, "0");
    for (
      let at = wanted ? traces.indexOf(wanted) : -1;
      wanted && at >= 0;
      at = traces.indexOf(wanted, at + 1)
    )
      if (at % 32 === 0) ids.push(at / 32 + 1);
    return ids;
  }

  /** @param {number} request */
  traceOf(request) {
    const trace = this.data.traces.slice(32 * (request - 1), 32 * request);
    return /[^0]/.test(trace) ? trace : "";
  }
}
