// The page's stacks, as one tree in flat arrays.

import { forEachCount, Unpacker } from "./data.js";
import { methodOfFrame, refineKind } from "./kinds.js";

/** Gives each distinct text a dense id. */
class TextTable {
  constructor() {
    /** @type {string[]} */
    this.texts = [];
    /** @type {Map<string, number>} */
    this.ids = new Map();
  }

  /** @param {string} text */
  intern(text) {
    let id = this.ids.get(text);
    if (id === undefined) {
      id = this.texts.push(text) - 1;
      this.ids.set(text, id);
    }
    return id;
  }
}

/**
 * Nodes as they are stored: parents first, but otherwise in no order.
 * @typedef {{parent: number[], name: number[], kind: number[], count: number[]}} StoredNodes
 */

/**
 * Hangs a profile's nodes under the root of `nodes`.
 * @param {StoredNodes} nodes
 * @param {import("./data.js").Profile} profile
 * @param {number[]} nameIds
 * @param {number} scale
 */
function appendProfile(nodes, profile, nameIds, scale) {
  const first = nodes.parent.length;
  for (const numbers = new Unpacker(profile.nodes); numbers.hasMore(); ) {
    const parent = nodes.parent.length - numbers.next();
    const name = numbers.next();
    nodes.parent.push(parent < first ? 0 : parent);
    nodes.name.push(nameIds[name]);
    nodes.kind.push(refineKind(numbers.next(), profile.names[name]));
    nodes.count.push(numbers.next() * scale);
  }
}

/**
 * Sums by key. Without a comparison, the `before` arrays hold zeros.
 * @typedef {object} Sums
 * @property {Float64Array} self
 * @property {Float64Array} total
 * @property {Float64Array} selfBefore
 * @property {Float64Array} totalBefore
 */

/**
 * Node 0 is the root, and a node's descendants are the nodes after it up to `end[node]`. Siblings
 * may share a name: the two sides of a comparison lie side by side, and views merge by name.
 */
export class Stacks {
  /** @param {import("./data.js").PageData} data */
  constructor(data) {
    /** @type {StoredNodes} */
    const stored = { parent: [0], name: [-1], kind: [0], count: [0] };
    this.names = data.profile.names;
    appendProfile(stored, data.profile, [...this.names.keys()], 1);
    const firstBefore = stored.parent.length;
    if (data.before) {
      const table = new TextTable();
      for (const name of this.names) table.intern(name);
      const nameIds = data.before.names.map((name) => table.intern(name));
      appendProfile(stored, data.before, nameIds, data.beforeScale);
      this.names = table.texts;
    }

    const size = stored.parent.length;
    this.size = size;
    this.parent = new Int32Array(size);
    this.end = new Int32Array(size);
    this.name = Int32Array.from(stored.name);
    this.kind = new Uint8Array(size);
    this.self = new Float64Array(size);
    this.wholeSelf = this.self;
    this.selfBefore = new Float64Array(size);
    /** The node for each stored id. */
    this.nodeOf = new Int32Array(size);
    this.arrange(stored, firstBefore);
    this.total = this.sumSubtrees(this.self);
    this.totalBefore = this.sumSubtrees(this.selfBefore);
    /** @type {{names: string[], ids: Map<string, number>, ofName: Int32Array} | null} */
    this.methodTable = null;
  }

  /**
   * @param {StoredNodes} stored
   * @param {number} firstBefore
   */
  arrange(stored, firstBefore) {
    const subtreeSize = new Int32Array(this.size).fill(1);
    for (let id = this.size - 1; id > 0; id--) subtreeSize[stored.parent[id]] += subtreeSize[id];
    // Each `end` is the next free place under its node, until all descendants have a place.
    this.end[0] = 1;
    for (let id = 1; id < this.size; id++) {
      const parent = this.nodeOf[stored.parent[id]];
      const node = this.end[parent];
      this.end[parent] += subtreeSize[id];
      this.end[node] = node + 1;
      this.nodeOf[id] = node;
      this.parent[node] = parent;
      this.name[node] = stored.name[id];
      this.kind[node] = stored.kind[id];
      (id < firstBefore ? this.self : this.selfBefore)[node] = stored.count[id];
    }
  }

  /** @param {Float64Array} self */
  sumSubtrees(self) {
    const total = self.slice();
    for (let node = this.size - 1; node > 0; node--) total[this.parent[node]] += total[node];
    return total;
  }

  /**
   * Replaces the counts with those of some steps of the timeline.
   * @param {import("./data.js").Step[] | null} steps Null for the whole profile.
   */
  countOnly(steps) {
    const { nodeOf } = this;
    const self = steps ? new Float64Array(this.size) : this.wholeSelf;
    /** @type {(id: number, count: number) => void} */
    const add = (id, count) => {
      self[nodeOf[id]] += count;
    };
    for (const step of steps ?? []) forEachCount(step, add);
    this.self = self;
    this.total = this.sumSubtrees(self);
  }

  /** Names that differ only in line or tier are one method. */
  get methods() {
    if (!this.methodTable) {
      const table = new TextTable();
      const ofName = Int32Array.from(this.names, (name) => table.intern(methodOfFrame(name)));
      this.methodTable = { names: table.texts, ids: table.ids, ofName };
    }
    return this.methodTable;
  }

  /**
   * -1 for the root.
   * @param {number} node
   */
  methodAt(node) {
    return node === 0 ? -1 : this.methods.ofName[this.name[node]];
  }

  /** @param {number} node */
  isUsed(node) {
    return this.total[node] > 0 || this.totalBefore[node] > 0;
  }

  /**
   * The nodes that pass a test and have no ancestor that does.
   * @param {(node: number) => boolean} test
   */
  outermost(test) {
    const found = [];
    for (let node = 1; node < this.size; ) {
      const isUsed = this.isUsed(node);
      const passes = isUsed && test(node);
      if (passes) found.push(node);
      node = passes || !isUsed ? this.end[node] : node + 1;
    }
    return found;
  }

  /**
   * A stack counts once towards a key's total, however often recursion repeats the key.
   * @param {number} keyCount
   * @param {(node: number) => number} keyOf Negative for no key.
   * @returns {Sums}
   */
  sumByKey(keyCount, keyOf) {
    const [self, total, selfBefore, totalBefore] = [0, 0, 0, 0].map(
      () => new Float64Array(keyCount),
    );
    const countedUntil = new Int32Array(keyCount);
    for (let node = 1; node < this.size; node++) {
      const key = keyOf(node);
      if (key < 0) continue;
      self[key] += this.self[node];
      selfBefore[key] += this.selfBefore[node];
      if (node < countedUntil[key]) continue;
      total[key] += this.total[node];
      totalBefore[key] += this.totalBefore[node];
      countedUntil[key] = this.end[node];
    }
    return { self, total, selfBefore, totalBefore };
  }
}
