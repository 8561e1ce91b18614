// The trees of boxes that graphs show. A box makes its children when they are first wanted, since
// a reversed tree can be thousands of times the size of the stacks that it comes from.

import { KINDS } from "./kinds.js";

/** @typedef {import("./stacks.js").Stacks} Stacks */

/**
 * What stands for a frame in the address. It follows from the name alone, so that a link means the
 * same on another page of the same program.
 * @param {string} name
 */
function hashName(name) {
  let hash = 0x811c9dc5;
  for (let at = 0; at < name.length; at++) hash = Math.imul(hash ^ name.charCodeAt(at), 0x01000193);
  return (hash >>> 0) % 36 ** 6;
}

/** The nodes that a path of names leads to, merged. */
export class Box {
  /**
   * @param {Box | null} parent
   * @param {number} key An index into the tree's labels; -1 for "all".
   */
  constructor(parent, key) {
    this.parent = parent;
    this.key = key;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
    this.total = 0;
    this.totalBefore = 0;
    /** @type {number[]} */
    this.nodes = [];
    /** @type {number[] | null} Towards callers: what each node stands for, after and before. */
    this.counts = null;
    /** @type {Box[] | null} */
    this.children = null;
    this.kind = -1;
  }
}

export class BoxTree {
  /**
   * @param {Stacks} stacks
   * @param {"callees" | "callers"} direction Where a box's children lead.
   * @param {number} method The root's method, or -1 for all stacks.
   */
  constructor(stacks, direction, method) {
    this.stacks = stacks;
    this.towardsCallers = direction === "callers";
    this.byMethod = method >= 0;
    this.isReversed = this.towardsCallers && !this.byMethod;
    /** Which names share a box; null if none do. */
    this.groups = this.byMethod ? stacks.methods : this.isReversed ? stacks.untiered : null;
    this.labels = this.groups?.names ?? stacks.names;
    /** @type {(Box | undefined)[]} By key, the children of the box being expanded. */
    this.siblings = new Array(this.labels.length);
    /** By node, the last box that took it and its place there. */
    this.taken = {
      box: new Array(this.towardsCallers ? stacks.size : 0),
      place: new Int32Array(stacks.size),
    };
    this.root = new Box(null, method);
    const nodes = this.byMethod
      ? stacks.outermost((node) => stacks.methodAt(node) === method)
      : [0];
    for (const node of nodes)
      this.addNode(this.root, node, stacks.total[node], stacks.totalBefore[node]);
  }

  /** @param {Box} box */
  label(box) {
    return box.key < 0 ? "all" : this.labels[box.key];
  }

  /** @param {number} node */
  keyAt(node) {
    const name = this.stacks.name[node];
    return this.groups ? this.groups.ofName[name] : name;
  }

  /**
   * Callees are in order of name, so that two graphs look alike. Callers are largest first.
   * @param {Box} box
   */
  children(box) {
    if (box.children) return box.children;
    box.children = [];
    if (!this.towardsCallers) this.addCallees(box);
    else if (box.key < 0) this.addLeaves(box);
    else this.addCallers(box);
    for (const child of box.children) this.siblings[child.key] = undefined;
    const { labels } = this;
    /** @type {(a: Box, b: Box) => number} */
    const byName = (a, b) => (labels[a.key] < labels[b.key] ? -1 : 1);
    /** @type {(a: Box, b: Box) => number} */
    const bySize = (a, b) => b.total + b.totalBefore - a.total - a.totalBefore;
    return box.children.sort(this.towardsCallers ? bySize : byName);
  }

  /** @param {Box} box */
  addCallees(box) {
    const { end, total, totalBefore } = this.stacks;
    for (const node of box.nodes) {
      for (let child = node + 1; child < end[node]; child = end[child]) {
        this.addToChild(box, child, total[child], totalBefore[child]);
      }
    }
  }

  /** @param {Box} box */
  addLeaves(box) {
    const { size, self, selfBefore } = this.stacks;
    for (let node = 1; node < size; node++)
      this.addToChild(box, node, self[node], selfBefore[node]);
  }

  /** @param {Box} box */
  addCallers(box) {
    const counts = box.counts ?? [];
    box.nodes.forEach((node, place) => {
      const caller = this.stacks.parent[node];
      if (caller !== 0) this.addToChild(box, caller, counts[2 * place], counts[2 * place + 1]);
    });
  }

  /**
   * @param {Box} box
   * @param {number} node
   * @param {number} count
   * @param {number} countBefore
   */
  addToChild(box, node, count, countBefore) {
    if (count === 0 && countBefore === 0) return;
    const key = this.keyAt(node);
    let child = this.siblings[key];
    if (!child) {
      child = new Box(box, key);
      this.siblings[key] = child;
      box.children?.push(child);
    }
    this.addNode(child, node, count, countBefore);
  }

  /**
   * @param {Box} box
   * @param {number} node
   * @param {number} count
   * @param {number} countBefore
   */
  addNode(box, node, count, countBefore) {
    box.total += count;
    box.totalBefore += countBefore;
    if (!this.towardsCallers) {
      box.nodes.push(node);
      return;
    }
    // Stacks converge on their way to the root, so merging them keeps each row's work small.
    const { taken } = this;
    box.counts ??= [];
    if (taken.box[node] !== box) {
      taken.box[node] = box;
      taken.place[node] = box.nodes.push(node) - 1;
      box.counts.push(0, 0);
    }
    box.counts[2 * taken.place[node]] += count;
    box.counts[2 * taken.place[node] + 1] += countBefore;
  }

  /**
   * How much of a box is of each kind, on both sides together.
   * @param {Box} box
   */
  sumByKind(box) {
    const { kind, total, totalBefore } = this.stacks;
    const { counts } = box;
    const sums = KINDS.map(() => 0);
    box.nodes.forEach((node, place) => {
      sums[kind[node]] += counts
        ? counts[2 * place] + counts[2 * place + 1]
        : total[node] + totalBefore[node];
    });
    return sums;
  }

  /**
   * The kind of the largest part.
   * @param {Box} box
   */
  kind(box) {
    if (box.nodes.length === 1) return this.stacks.kind[box.nodes[0]];
    if (box.kind < 0) {
      const sums = this.sumByKind(box);
      box.kind = sums.indexOf(Math.max(...sums));
    }
    return box.kind;
  }

  /**
   * The counts, after and before, of the stacks in a box whose leaf is the box's own frame.
   * @param {Box} box
   */
  self(box) {
    if (this.towardsCallers && !this.byMethod && box.depth === 1)
      return [box.total, box.totalBefore];
    const sums = [0, 0];
    if (this.towardsCallers && box.parent) return sums;
    for (const node of box.nodes) {
      sums[0] += this.stacks.self[node];
      sums[1] += this.stacks.selfBefore[node];
    }
    return sums;
  }

  /**
   * Follows a path as far as it goes.
   * @param {number[]} path
   */
  find(path) {
    let box = this.root;
    for (const hash of path) {
      const child = this.children(box).find((each) => hashName(this.label(each)) === hash);
      if (!child) break;
      box = child;
    }
    return box;
  }

  /** @param {Box} target */
  pathOf(target) {
    const path = [];
    for (let box = target; box.parent; box = box.parent) path.push(hashName(this.label(box)));
    return path.reverse();
  }

  /**
   * The path to the box that shows a node, in a tree of all stacks.
   * @param {number} target
   * @param {number} leaf The end of a stack through it, from which a reversed tree starts.
   */
  pathTo(target, leaf) {
    const { parent } = this.stacks;
    const [first, end] = this.isReversed ? [leaf, parent[target]] : [target, 0];
    const path = [];
    for (let node = first; node !== end; node = parent[node])
      path.push(hashName(this.labels[this.keyAt(node)]));
    return this.isReversed ? path : path.reverse();
  }
}
