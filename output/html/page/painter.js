// Draws the cells of a graph.

import { formatGrowth } from "./comparison.js";
import { abridge } from "./dom.js";
import { withoutPackage } from "./kinds.js";

/** @typedef {import("./layout.js").Cell} Cell */

export const ROW_HEIGHT = 18;
const LABEL_PADDING = 4;
const MIN_LABEL_WIDTH = 36;
const CRUMB_INSET = 5;
const FADED = 0.5;

/**
 * Gives up the package first, and then the end.
 * @param {CanvasRenderingContext2D} context
 * @param {string} name
 * @param {number} room
 */
export function fitLabel(context, name, room) {
  const label = abridge(name);
  /** @param {string} text */
  const widthOf = (text) => context.measureText(text).width;
  if (widthOf(label) <= room) return label;
  const short = withoutPackage(label);
  if (widthOf(short) <= room) return short;
  const characters = [...short];
  for (let kept = Math.floor((characters.length * room) / widthOf(short)) - 1; kept > 0; kept--) {
    const cut = `${characters.slice(0, kept).join("")}…`;
    if (widthOf(cut) <= room) return cut;
  }
  return "";
}

export class Painter {
  /**
   * @param {CanvasRenderingContext2D} context
   * @param {import("./layout.js").Layout} layout
   * @param {import("./session.js").Session} session
   */
  constructor(context, layout, session) {
    this.context = context;
    this.tree = layout.tree;
    this.zoomedDepth = layout.zoomed.depth;
    this.palette = session.palette;
    this.comparison = session.comparison;
    this.found = session.matches;
    this.matches = session.matches?.among(this.tree.groups);
    this.pixel = 1 / window.devicePixelRatio;
    context.font = this.palette.font;
    context.textBaseline = "middle";
  }

  /** @param {number} coordinate */
  snap(coordinate) {
    return Math.round(coordinate / this.pixel) * this.pixel;
  }

  /**
   * @param {Cell} cell
   * @param {number} y
   * @param {number} inset From the top and the bottom of the row.
   */
  fill(cell, y, inset = 0) {
    const [left, top] = [this.snap(cell.x), this.snap(y + inset)];
    const gap = cell.width >= 3 ? this.pixel : 0;
    const width = Math.max(this.snap(cell.x + cell.width) - left - gap, this.pixel);
    this.context.fillRect(left, top, width, this.snap(y + ROW_HEIGHT - 1 - inset) - top);
  }

  /**
   * @param {Cell} cell
   * @param {number} y
   */
  paint(cell, y) {
    if (cell.crumbs) this.paintCrumbs(cell, cell.crumbs, y);
    else this.paintBox(cell, y);
  }

  /**
   * @param {Cell} cell
   * @param {import("./boxes.js").Box[]} crumbs
   * @param {number} y
   */
  paintCrumbs(cell, crumbs, y) {
    const { context, matches } = this;
    context.globalAlpha = 1;
    context.fillStyle = this.palette.crumbs;
    if (cell.width >= this.pixel / 2) this.fill(cell, y, CRUMB_INSET);
    if (!matches) return;
    context.fillStyle = this.palette.match;
    let paintedUntil = -1;
    crumbs.forEach((box, place) => {
      const x = cell.x + (cell.width * place) / crumbs.length;
      if (x < paintedUntil || !(matches[box.key] || this.found?.shareBeyond(this.tree, box)))
        return;
      this.fill({ ...cell, x, width: this.pixel }, y);
      paintedUntil = x + this.pixel;
    });
  }

  /**
   * @param {Cell} cell
   * @param {number} y
   */
  paintBox(cell, y) {
    const { context, palette, comparison } = this;
    const { box } = cell;
    const strength = comparison?.strength(box.total, box.totalBefore);
    const isMatch = Boolean(this.matches?.[box.key]);
    if (isMatch) context.fillStyle = palette.match;
    else if (strength !== undefined) context.fillStyle = palette.ofChange(strength);
    else context.fillStyle = palette.ofKind(this.tree.kind(box), box.key);
    const isAncestor = box.depth < this.zoomedDepth;
    context.globalAlpha = !isMatch && (isAncestor || this.matches) ? FADED : 1;
    this.fill(cell, y);
    if (!isMatch && !isAncestor) this.markMatchesBeyond(cell, y);

    if (cell.width < MIN_LABEL_WIDTH) return;
    context.globalAlpha = isAncestor && !isMatch ? 0.75 : 1;
    context.fillStyle = isMatch ? palette.matchInk : palette.ink;
    const growth = strength ? formatGrowth(box.total, box.totalBefore) : "";
    this.paintLabel(cell, y + ROW_HEIGHT / 2, growth);
  }

  /**
   * @param {Cell} cell
   * @param {number} y
   * @param {string} growth
   */
  paintLabel(cell, y, growth) {
    const { context } = this;
    let room = cell.width - 2 * LABEL_PADDING;
    if (growth && room > 120) {
      room -= context.measureText(growth).width;
      context.fillText(growth, cell.x + LABEL_PADDING + room, y);
      room -= 2 * LABEL_PADDING;
    }
    context.fillText(fitLabel(context, this.tree.label(cell.box), room), cell.x + LABEL_PADDING, y);
  }

  /**
   * Underlines the part of a box that leads to matches, which may be too small or too far to see.
   * @param {Cell} cell
   * @param {number} y
   */
  markMatchesBeyond(cell, y) {
    const share = this.found?.shareBeyond(this.tree, cell.box);
    if (!share) return;
    const { context } = this;
    context.globalAlpha = 1;
    context.fillStyle = this.palette.match;
    const width = Math.max(share * cell.width - this.pixel, this.pixel);
    context.fillRect(this.snap(cell.x), this.snap(y + ROW_HEIGHT - 3), width, 2);
  }

  /**
   * @param {Cell} cell
   * @param {number} y
   */
  outline(cell, y) {
    const { context } = this;
    const thickness = 2;
    context.globalAlpha = 1;
    context.strokeStyle = this.palette.ink;
    context.lineWidth = thickness;
    const [left, inset] = [this.snap(cell.x), thickness / 2];
    const width = Math.max(this.snap(cell.x + cell.width) - left - thickness, 1);
    context.strokeRect(left + inset, this.snap(y) + inset, width, ROW_HEIGHT - 1 - thickness);
  }
}
