// Places boxes in rows, for one zoom and one width.

/** @typedef {import("./boxes.js").Box} Box */

/**
 * @typedef {object} Cell
 * @property {Box} box
 * @property {number} x
 * @property {number} width
 * @property {Box[] | null} crumbs If set, the cell is these children of `box`, each too narrow.
 */

const MIN_CELL_WIDTH = 1;
/** In boxes and their nodes: about what can be done without a noticeable pause. */
const WORK_AT_ONCE = 150000;

export class Layout {
  /**
   * @param {import("./boxes.js").BoxTree} tree
   * @param {Box} zoomed
   * @param {number} width In pixels.
   * @param {(box: Box) => number} weigh
   */
  constructor(tree, zoomed, width, weigh) {
    this.tree = tree;
    this.zoomed = zoomed;
    this.weigh = weigh;
    this.scale = width / (weigh(zoomed) || 1);
    this.isComplete = false;
    /** @type {Cell[][]} By depth, each from left to right. */
    this.rows = [];
    for (let box = /** @type {Box | null} */ (zoomed); box; box = box.parent) {
      this.rows.push([{ box, x: 0, width, crumbs: null }]);
    }
    this.rows.reverse();
  }

  /**
   * Makes sure of the rows up to a depth. If that takes work, it goes on for a while beyond.
   * @param {number} depth
   */
  extendTo(depth) {
    if (depth < this.rows.length) return;
    let work = 0;
    while (!this.isComplete && (this.rows.length <= depth || work < WORK_AT_ONCE)) {
      /** @type {Cell[]} */
      const row = [];
      for (const cell of this.rows[this.rows.length - 1]) {
        if (cell.crumbs) continue;
        work += cell.box.children ? 1 : 3 + cell.box.nodes.length;
        this.placeChildren(cell, row);
      }
      if (row.length > 0) this.rows.push(row);
      else this.isComplete = true;
    }
  }

  /**
   * @param {Cell} parent
   * @param {Cell[]} row
   */
  placeChildren(parent, row) {
    let x = parent.x;
    /** @type {Cell | null} */
    let run = null;
    for (const box of this.tree.children(parent.box)) {
      const width = this.weigh(box) * this.scale;
      if (width >= MIN_CELL_WIDTH) {
        row.push({ box, x, width, crumbs: null });
        run = null;
      } else if (run) {
        run.width += width;
        if (width > 0) run.crumbs?.push(box);
      } else if (width > 0) {
        run = { box: parent.box, x, width, crumbs: [box] };
        row.push(run);
      }
      x += width;
    }
  }

  /**
   * @param {number} depth
   * @param {number} x
   */
  cellAt(depth, x) {
    return this.rows[depth]?.find((cell) => cell.x <= x && x < cell.x + cell.width);
  }

  /**
   * The boxes of a row that are wide enough to show.
   * @param {number} depth
   */
  boxesAt(depth) {
    this.extendTo(depth);
    return (this.rows[depth] ?? []).filter((cell) => !cell.crumbs).map((cell) => cell.box);
  }
}
