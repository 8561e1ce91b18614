// What a search found among the stacks that count now.

/** @typedef {import("./boxes.js").BoxTree} BoxTree */
/** @typedef {{node: number, leaf: number, weight: number}} Place */

/**
 * Tells paths of keys apart, with 53 bits.
 * @param {number} hash Of the path so far.
 * @param {number} key
 */
function extendHash(hash, key) {
  const low = Math.imul((hash >>> 0) ^ key, 0x9e3779b1) ^ Math.floor(hash / 2 ** 32);
  const mixed = Math.imul(low ^ (low >>> 15), 0x85ebca6b) + 1;
  return (mixed >>> 0) + (Math.imul(hash >>> 0, 0xc2b2ae35) >>> 11) * 2 ** 32;
}

export class Matches {
  /**
   * @param {import("./stacks.js").Stacks} stacks
   * @param {import("./search.js").Found} found
   */
  constructor(stacks, found) {
    this.stacks = stacks;
    this.found = found;
    const { name, parent, total, totalBefore, size } = stacks;
    /** Each stack with a match passes through just one of these. */
    this.nodes = stacks.outermost((node) => found.names[name[node]] === 1);
    this.total = this.nodes.reduce((sum, node) => sum + total[node], 0);
    this.totalBefore = this.nodes.reduce((sum, node) => sum + totalBefore[node], 0);
    /** For each node, the nearest match on the way to the root, itself included; 0 for none. */
    this.nearest = new Int32Array(size);
    /** For each node, how much of it has a match there or further on. */
    this.below = new Float64Array(size);
    for (let node = 1; node < size; node++)
      this.nearest[node] = found.names[name[node]] ? node : this.nearest[parent[node]];
    for (let node = size - 1; node > 0; node--) {
      if (found.names[name[node]]) this.below[node] = total[node] + totalBefore[node];
      this.below[parent[node]] += this.below[node];
    }
    /** @type {Map<import("./stacks.js").NameGroups, Uint8Array>} */
    this.grouped = new Map();
    /** @type {{tree: BoxTree | null, places: Place[], place: number, count: number}} */
    this.visit = { tree: null, places: [], place: -1, count: 0 };
  }

  /**
   * 1 for each group with a name that matches.
   * @param {import("./stacks.js").NameGroups | null} groups Null for the names themselves.
   */
  among(groups) {
    if (!groups) return this.found.names;
    let matched = this.grouped.get(groups);
    if (!matched) {
      matched = new Uint8Array(groups.names.length);
      for (const [name, group] of groups.ofName.entries()) matched[group] |= this.found.names[name];
      this.grouped.set(groups, matched);
    }
    return matched;
  }

  /**
   * The share of a box that has a match further from the graph's root.
   * @param {BoxTree} tree
   * @param {import("./boxes.js").Box} box
   */
  shareBeyond(tree, { nodes, counts, total, totalBefore, key }) {
    let sum = 0;
    nodes.forEach((node, place) => {
      if (!tree.towardsCallers || key < 0) sum += this.below[node];
      else if (counts && this.nearest[node]) sum += counts[2 * place] + counts[2 * place + 1];
    });
    return sum / (total + totalBefore || 1);
  }

  /**
   * The matching boxes that have none between them and the root, largest first. They are told
   * apart by their paths, so that the tree need not be built.
   * @param {BoxTree} tree
   */
  placesIn(tree) {
    const { parent, size, self, selfBefore, total, totalBefore } = this.stacks;
    /** @type {Map<number, Place>} */
    const places = new Map();
    /** @type {(node: number, leaf: number, end: number, weight: number) => void} */
    const add = (node, leaf, end, weight) => {
      let hash = 0;
      for (let at = leaf; at !== end; at = parent[at]) hash = extendHash(hash, tree.keyAt(at));
      places.set(hash, { node, leaf, weight: weight + (places.get(hash)?.weight ?? 0) });
    };
    for (let leaf = 1; tree.isReversed && leaf < size; leaf++) {
      const [node, weight] = [this.nearest[leaf], self[leaf] + selfBefore[leaf]];
      if (node && weight > 0) add(node, leaf, parent[node], weight);
    }
    // A reversed graph has no box for a state, so the frame that it belongs to stands in.
    for (const node of this.nodes) {
      let owner = node;
      while (tree.isReversed && this.stacks.isStateLeaf(owner)) owner = parent[owner];
      const weight = total[node] + totalBefore[node];
      if (!tree.isReversed) add(node, node, 0, weight);
      else if (owner !== node) add(owner, owner, parent[owner], weight);
    }
    return [...places.values()].sort((a, b) => b.weight - a.weight);
  }

  /**
   * The path to the next or the previous match.
   * @param {BoxTree} tree
   * @param {1 | -1} direction
   */
  step(tree, direction) {
    if (this.visit.tree !== tree) {
      const places = this.placesIn(tree);
      this.visit = { tree, places, place: -1, count: places.length };
    }
    const { visit } = this;
    if (visit.count === 0) return undefined;
    const from = visit.place < 0 && direction < 0 ? 0 : visit.place;
    visit.place = (from + direction + visit.count) % visit.count;
    return tree.pathTo(visit.places[visit.place].node, visit.places[visit.place].leaf);
  }
}
