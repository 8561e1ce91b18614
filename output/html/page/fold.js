// Spells an event's rows as stacks, as output/samples/fold.c does for the commands:
// thread, labels, frames, state.

import {
  isNativeKind,
  KINDS,
  kindNamed,
  MARKER_KIND,
  RUNNABLE,
  refineKind,
  STATE_KIND,
  STATES,
} from "./kinds.js";
import { PINNED, STATE_LEAF } from "./rows.js";
import { Stacks, TextTable } from "./stacks.js";

/** @typedef {{threads: boolean, lines: boolean, native: boolean, labels: boolean, tiers: boolean}} Spelling */

const TIER_SUFFIXES = KINDS.map(
  ({ id }) =>
    ({ interpreted: "_[0]", c1: "_[1]", compiled: "_[j]", inlined: "_[i]", kernel: "_[k]" })[id] ??
    "",
);
const THREAD_KIND = kindNamed("thread");
/** A stack for each thread and set of labels can be more than a browser holds. */
const MOST_NODES = 4e6;

class Speller {
  /**
   * @param {import("./recording.js").Recording} recording
   * @param {Spelling} spelling
   */
  constructor(recording, spelling) {
    this.recording = recording;
    this.spelling = spelling;
    this.names = new TextTable();
    /** @type {import("./stacks.js").StoredNodes} */
    this.stored = { parent: [0], name: [-1], kind: [0] };
    this.frameNames = new Int32Array(recording.frames.name.length).fill(-1);
    this.frameKinds = new Uint8Array(recording.frames.name.length);
    /** Where each node of the recording went, below the root and below other bases. */
    this.placed = new Int32Array(recording.nodes.parent.length).fill(-1);
    /** @type {Map<number, Map<number, number>>} */
    this.placedBelow = new Map();
    this.threadNodes = new Int32Array(recording.threads.length);
    /** @type {Map<number, number>} By node, state and flag. */
    this.stateNodes = new Map();
    this.isCrowded = false;
  }

  /**
   * @param {number} parent
   * @param {number} name
   * @param {number} kind
   */
  add(parent, name, kind) {
    this.stored.name.push(name);
    this.stored.kind.push(kind);
    return this.stored.parent.push(parent) - 1;
  }

  /**
   * @param {number} parent
   * @param {number} node Of the recording.
   */
  addFrame(parent, node) {
    const { frames, nodes, texts } = this.recording;
    const { lines, tiers, native } = this.spelling;
    const frame = nodes.frame[node];
    const [kind, text] = [frames.kind[frame], texts[frames.name[frame]]];
    const isGap =
      kind === MARKER_KIND &&
      nodes.parent[node] !== 0 &&
      /^\[incomplete:(?!memlimit\]|out_of_memory\])/.test(text);
    if (!native && (isGap || isNativeKind(kind))) return parent;
    if (this.frameNames[frame] < 0) {
      const line = lines && frames.line[frame] ? `:${frames.line[frame]}` : "";
      this.frameNames[frame] = this.names.intern(text + line + (tiers ? TIER_SUFFIXES[kind] : ""));
      this.frameKinds[frame] = refineKind(kind, text);
    }
    return this.add(parent, this.frameNames[frame], this.frameKinds[frame]);
  }

  /**
   * @param {number} base
   * @param {number} stack
   */
  placeStack(base, stack) {
    if (stack === 0) return base;
    if (base === 0 && this.placed[stack] >= 0) return this.placed[stack];
    let known = this.placedBelow.get(base);
    if (!known && base !== 0) {
      known = new Map();
      this.placedBelow.set(base, known);
    }
    const path = [];
    let placed = base;
    for (let node = stack; node !== 0; node = this.recording.nodes.parent[node]) {
      const found = known ? (known.get(node) ?? -1) : this.placed[node];
      if (found >= 0) {
        placed = found;
        break;
      }
      path.push(node);
    }
    for (const node of path.reverse()) {
      placed = this.addFrame(placed, node);
      if (known) known.set(node, placed);
      else this.placed[node] = placed;
    }
    return placed;
  }

  /** @param {number} thread */
  placeThread(thread) {
    if (!this.spelling.threads || thread === 0) return 0;
    this.threadNodes[thread] ||= this.add(
      0,
      this.names.intern(this.recording.threads[thread].frame),
      THREAD_KIND,
    );
    return this.threadNodes[thread];
  }

  /**
   * @param {number} node
   * @param {number} state 0 for none, or else with `isPinned` false, a stack without frames.
   * @param {boolean} isPinned
   */
  placeState(node, state, isPinned) {
    const key = node * 32 + state * 2 + Number(isPinned);
    let placed = this.stateNodes.get(key);
    if (placed === undefined) {
      const words = [
        isPinned && "pinned",
        state === RUNNABLE && "running",
        STATES[state]?.id,
      ].filter(Boolean);
      placed = node;
      for (const word of words.length > 0 ? words : ["no_java_frames"])
        placed = this.add(placed, this.names.intern(`[${word}]`), STATE_KIND);
      this.stateNodes.set(key, placed);
    }
    return placed;
  }

  /**
   * @param {import("./rows.js").Rows} rows
   * @param {number} row
   */
  place(rows, row) {
    let base = this.placeThread(rows.thread[row]);
    if (this.spelling.labels) base = this.placeStack(base, rows.labels[row]);
    if (
      base !== 0 &&
      this.stored.parent.length > MOST_NODES &&
      !this.placedBelow.get(base)?.has(rows.stack[row])
    ) {
      this.isCrowded = true;
      base = 0;
    }
    const node = this.placeStack(base, rows.stack[row]);
    const isPinned = (rows.flags[row] & PINNED) !== 0;
    if (rows.event.traits & STATE_LEAF && (rows.state[row] || isPinned))
      return this.placeState(node, rows.state[row], isPinned);
    return node === base ? this.placeState(node, 0, false) : node;
  }
}

/**
 * The stacks have no counts yet. `leaves` has each row's node.
 * @param {import("./recording.js").Recording} recording
 * @param {import("./rows.js").Rows} rows
 * @param {Spelling} spelling
 */
export function foldRows(recording, rows, spelling) {
  const speller = new Speller(recording, spelling);
  const leaves = new Int32Array(rows.count);
  for (let row = 0; row < rows.count; row++) leaves[row] = speller.place(rows, row);
  const stacks = new Stacks(speller.names.texts, speller.stored, rows.event.name === "wall");
  for (let row = 0; row < rows.count; row++) leaves[row] = stacks.nodeOf[leaves[row]];
  return { stacks, leaves, isCrowded: speller.isCrowded };
}
