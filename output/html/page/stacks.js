// The page's stacks, as one tree in flat arrays.

import { Unpacker } from "./data.js";
import { methodOfFrame, refineKind, STATE_KIND, withoutTier } from "./kinds.js";

/** Gives each distinct text a dense id. */
export class TextTable {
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
 * Nodes as they are stored: parents first, but otherwise in no order. Node 0 is the root.
 * @typedef {{parent: number[], name: number[], kind: number[]}} StoredNodes
 */

/** @typedef {{names: string[], ids: Map<string, number>, ofName: Int32Array}} NameGroups */

/**
 * The stacks of a page that has no recording: one profile, or two to compare.
 * @param {import("./data.js").PageData} data
 * @param {import("./data.js").Profile} after
 */
export function stacksOfProfiles({ before, beforeScale }, after) {
  /** @type {StoredNodes} */
  const stored = { parent: [0], name: [-1], kind: [0] };
  const table = new TextTable();
  /** @type {(profile: import("./data.js").Profile, scale: number) => number[]} */
  const append = (profile, scale) => {
    const first = stored.parent.length;
    const nameIds = profile.names.map((name) => table.intern(name));
    const counts = new Array(first).fill(0);
    for (const numbers = new Unpacker(profile.nodes); numbers.hasMore(); ) {
      const parent = stored.parent.length - numbers.next();
      const name = numbers.next();
      stored.parent.push(parent < first ? 0 : parent);
      stored.name.push(nameIds[name]);
      stored.kind.push(refineKind(numbers.next(), profile.names[name]));
      counts.push(numbers.next() * scale);
    }
    return counts;
  };
  const sides = [append(after, 1), before ? append(before, beforeScale) : []];
  const stacks = new Stacks(table.texts, stored, after.metadata.event === "wall");
  const [self, selfBefore] = sides.map((counts) => {
    const arranged = new Float64Array(stacks.size);
    for (let id = 1; id < counts.length; id++) arranged[stacks.nodeOf[id]] = counts[id];
    return arranged;
  });
  stacks.count(self, selfBefore);
  return stacks;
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
  /**
   * @param {string[]} names
   * @param {StoredNodes} stored
   * @param {boolean} hasStateLeaves Whether a state's time is the self time of the frame under it.
   */
  constructor(names, stored, hasStateLeaves) {
    const size = stored.parent.length;
    this.names = names;
    this.hasStateLeaves = hasStateLeaves;
    this.size = size;
    this.parent = new Int32Array(size);
    this.end = new Int32Array(size);
    this.name = new Int32Array(size).fill(-1);
    this.kind = new Uint8Array(size);
    this.self = new Float64Array(size);
    this.selfBefore = this.self;
    this.total = this.self;
    this.totalBefore = this.self;
    /** The node for each stored id. */
    this.nodeOf = new Int32Array(size);
    this.arrange(stored);
    /** @type {Map<(name: string) => string, NameGroups>} */
    this.groups = new Map();
    /** @type {Int32Array | null} */
    this.methodOfName = null;
  }

  /** @param {StoredNodes} stored */
  arrange(stored) {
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
    }
  }

  /** @param {Float64Array} self */
  sumSubtrees(self) {
    const total = self.slice();
    for (let node = this.size - 1; node > 0; node--) total[this.parent[node]] += total[node];
    return total;
  }

  /**
   * Takes over the counts of the stacks that end at each node.
   * @param {Float64Array<ArrayBuffer>} self
   * @param {Float64Array<ArrayBuffer>} selfBefore
   */
  count(self, selfBefore) {
    [this.self, this.selfBefore] = [self, selfBefore];
    [this.total, this.totalBefore] = [this.sumSubtrees(self), this.sumSubtrees(selfBefore)];
    for (let node = this.size - 1; this.hasStateLeaves && node > 0; node--) {
      if (!this.isStateLeaf(node)) continue;
      for (const counts of [self, selfBefore]) {
        counts[this.parent[node]] += counts[node];
        counts[node] = 0;
      }
    }
  }

  /** @param {number} node */
  isStateLeaf(node) {
    return this.hasStateLeaves && this.kind[node] === STATE_KIND && this.parent[node] !== 0;
  }

  /** @param {(name: string) => string} simplify */
  groupNames(simplify) {
    let groups = this.groups.get(simplify);
    if (!groups) {
      const table = new TextTable();
      const ofName = Int32Array.from(this.names, (name) => table.intern(simplify(name)));
      groups = { names: table.texts, ids: table.ids, ofName };
      this.groups.set(simplify, groups);
    }
    return groups;
  }

  /** Names that differ only in line or tier are one method. */
  get methods() {
    return this.groupNames(methodOfFrame);
  }

  get untiered() {
    return this.groupNames(withoutTier);
  }

  /**
   * -1 for the root.
   * @param {number} node
   */
  methodAt(node) {
    this.methodOfName ??= this.methods.ofName;
    return node === 0 ? -1 : this.methodOfName[this.name[node]];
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
