// A scrolling flame or icicle graph, with its pointer and its keyboard cursor. Only the rows in
// view are drawn, so depth costs nothing.

import { element, prepareCanvas } from "./dom.js";
import { Layout } from "./layout.js";
import { Painter, ROW_HEIGHT } from "./painter.js";
import { describeCell, hideTooltip, showTooltip } from "./tooltip.js";

/** @typedef {import("./boxes.js").Box} Box */

export class Graph {
  /**
   * @param {HTMLElement} scroller
   * @param {import("./session.js").Session} session
   * @param {"zoom" | "callers"} zoomKey The part of the state that holds this graph's zoom.
   * @param {(graph: Graph) => void} onCursorMove
   */
  constructor(scroller, session, zoomKey, onCursorMove) {
    this.scroller = scroller;
    this.session = session;
    this.zoomKey = zoomKey;
    this.onCursorMove = onCursorMove;
    this.canvas = element("canvas");
    /** Marks the cell under the pointer, so that hovering draws nothing anew. */
    this.highlight = element("div", "highlight");
    this.content = element("div", "", element("div", "viewport", this.canvas, this.highlight));
    scroller.append(this.content);
    scroller.tabIndex = 0;
    /** @type {Layout | null} */
    this.layout = null;
    /** @type {Box | null} */
    this.cursor = null;
    /** @type {import("./layout.js").Cell | undefined} */
    this.hovered = undefined;
    /** @type {HTMLElement[]} */
    this.description = [];
    this.growsUp = true;
    this.widthBy = "";
    /** How far the view is scrolled from the root, in pixels. */
    this.offset = 0;
    this.expectedScrollTop = 0;
    this.listen();
  }

  listen() {
    const { canvas, scroller } = this;
    canvas.addEventListener("pointermove", (event) => this.hover(event));
    canvas.addEventListener("pointerleave", () => this.hover(null));
    canvas.addEventListener("click", (event) => this.click(event));
    scroller.addEventListener("focus", () => this.onCursorMove(this));
    scroller.addEventListener("blur", () => this.draw());
    scroller.addEventListener("scroll", () => this.followScroll());
    new ResizeObserver(() => this.resize()).observe(scroller);
  }

  /**
   * @param {import("./boxes.js").BoxTree} tree
   * @param {boolean} growsUp
   * @param {(tree: import("./boxes.js").BoxTree) => Box} [aim] What to open on, without a zoom.
   */
  show(tree, growsUp, aim) {
    const { state } = this.session;
    const zoomed = tree.find(state[this.zoomKey]);
    const hasMoved = zoomed !== this.layout?.zoomed;
    if (hasMoved || state.width !== this.widthBy) this.place(tree, zoomed);
    if (hasMoved || growsUp !== this.growsUp) {
      this.growsUp = growsUp;
      this.cursor = aim && !zoomed.parent ? aim(tree) : zoomed;
      const rowsInView = Math.floor(this.scroller.clientHeight / ROW_HEIGHT);
      // Two callers stay in view, and the rest of the room goes to what was zoomed into.
      const callers = this.cursor === zoomed ? 2 : rowsInView >> 1;
      this.layout?.extendTo(this.cursor.depth + rowsInView);
      this.offset = Math.max(0, this.cursor.depth - callers) * ROW_HEIGHT;
    }
    this.draw();
  }

  /**
   * @param {import("./boxes.js").BoxTree} tree
   * @param {Box} zoomed
   */
  place(tree, zoomed) {
    this.widthBy = this.session.state.width;
    this.layout = new Layout(tree, zoomed, this.content.clientWidth, this.session.weigher());
  }

  resize() {
    const { layout } = this;
    if (!layout || this.content.clientWidth === 0) return;
    if (layout.rows[0][0].width !== this.content.clientWidth)
      this.place(layout.tree, layout.zoomed);
    this.draw();
  }

  followScroll() {
    const { scrollTop, scrollHeight, clientHeight } = this.scroller;
    if (scrollTop === this.expectedScrollTop || clientHeight === 0) return;
    this.offset = this.growsUp ? scrollHeight - clientHeight - scrollTop : scrollTop;
    this.draw();
  }

  /**
   * Sizes the scrolling area for the rows so far, and keeps the view at its offset from the root.
   * @param {Layout} layout
   */
  fitScroller(layout) {
    const { scroller } = this;
    const room = scroller.clientHeight;
    layout.extendTo((this.offset + 2 * room) / ROW_HEIGHT);
    const height = Math.max(room, layout.rows.length * ROW_HEIGHT);
    this.content.style.height = `${height}px`;
    this.canvas.style.height = `${room}px`;
    this.offset = Math.max(0, Math.min(this.offset, height - room));
    const scrollTop = this.growsUp ? height - room - this.offset : this.offset;
    if (Math.abs(scroller.scrollTop - scrollTop) >= 1) scroller.scrollTop = scrollTop;
    this.expectedScrollTop = scroller.scrollTop;
  }

  draw() {
    const { layout, scroller } = this;
    const room = scroller.clientHeight;
    if (!layout || room === 0) return;
    this.hover(null);
    this.fitScroller(layout);
    const context = prepareCanvas(this.canvas, this.content.clientWidth, room);
    const painter = new Painter(context, layout, this.session);
    const cursor = scroller.matches(":focus-visible, .steered:focus") ? this.cursor : null;
    const end = Math.min(layout.rows.length, (this.offset + room) / ROW_HEIGHT);
    for (let depth = Math.floor(this.offset / ROW_HEIGHT); depth < end; depth++) {
      const y = this.rowTop(depth, room);
      for (const cell of layout.rows[depth]) {
        painter.paint(cell, y);
        if (cell.box === cursor && !cell.crumbs) painter.outline(cell, y);
      }
    }
  }

  /**
   * @param {number} depth
   * @param {number} room
   */
  rowTop(depth, room) {
    const distance = depth * ROW_HEIGHT - this.offset;
    return this.growsUp ? room - distance - ROW_HEIGHT : distance;
  }

  /** @param {MouseEvent} event */
  cellUnder(event) {
    const { left, top, bottom } = this.canvas.getBoundingClientRect();
    const distance = this.growsUp ? bottom - event.clientY - 0.5 : event.clientY - top;
    return this.layout?.cellAt(
      Math.floor((distance + this.offset) / ROW_HEIGHT),
      event.clientX - left,
    );
  }

  /** @param {MouseEvent | null} event */
  hover(event) {
    const cell = event ? this.cellUnder(event) : undefined;
    if (cell && cell !== this.hovered && this.layout) {
      const depth = cell.box.depth + (cell.crumbs ? 1 : 0);
      const { style } = this.highlight;
      style.translate = `${cell.x}px ${this.rowTop(depth, this.scroller.clientHeight)}px`;
      style.width = `${cell.width}px`;
      style.height = `${ROW_HEIGHT - 1}px`;
      this.description = describeCell(this.session, this.layout, cell);
    }
    if (event && cell) showTooltip(event.clientX, event.clientY, this.description);
    else hideTooltip();
    this.hovered = cell;
    this.highlight.hidden = !cell;
    this.canvas.style.cursor = cell ? "pointer" : "";
  }

  /** @param {MouseEvent} event */
  click(event) {
    // The first click of a double click has zoomed, and put another frame under the pointer.
    if (event.detail > 1) return;
    const cell = this.cellUnder(event);
    this.scroller.classList.remove("steered");
    if (!cell || !this.layout) return;
    const { crumbs, x, width } = cell;
    const across = (event.clientX - this.canvas.getBoundingClientRect().left - x) / width;
    const box = crumbs ? crumbs[Math.floor(across * crumbs.length)] : cell.box;
    if (!event.shiftKey) this.zoomTo(box);
    else if (box.key >= 0) this.session.openMethod(this.layout.tree.label(box));
  }

  /** @param {Box | null | undefined} box */
  zoomTo(box) {
    if (box && this.layout) this.session.go({ [this.zoomKey]: this.layout.tree.pathOf(box) });
  }

  /** The frame that a command is about: the one under the pointer, or else the cursor's. */
  subject() {
    const box = this.hovered && !this.hovered.crumbs ? this.hovered.box : this.cursor;
    return box && box.key >= 0 ? this.layout?.tree.label(box) : undefined;
  }

  /**
   * @param {string} key
   * @returns {boolean} Whether the key is one of the graph's.
   */
  press(key) {
    const { layout, cursor } = this;
    if (!layout || !cursor) return false;
    const [towardsLeaves, towardsRoot] = this.growsUp
      ? ["ArrowUp", "ArrowDown"]
      : ["ArrowDown", "ArrowUp"];
    if (key === "Enter") this.zoomTo(cursor);
    else if (key === "Backspace") this.zoomTo(layout.zoomed.parent);
    else if (key === towardsRoot) this.moveCursor(cursor.parent);
    else if (key === towardsLeaves) {
      const children = layout.boxesAt(cursor.depth + 1).filter((box) => box.parent === cursor);
      this.moveCursor(children.sort((a, b) => layout.weigh(b) - layout.weigh(a))[0]);
    } else if (key === "ArrowLeft" || key === "ArrowRight") {
      const row = layout.boxesAt(cursor.depth);
      this.moveCursor(row[row.indexOf(cursor) + (key === "ArrowLeft" ? -1 : 1)]);
    } else return false;
    return true;
  }

  /** @param {Box | null | undefined} box Nothing leaves the cursor where it is. */
  moveCursor(box) {
    this.cursor = box ?? this.cursor;
    const distance = (this.cursor?.depth ?? 0) * ROW_HEIGHT;
    const least = distance + 2 * ROW_HEIGHT - this.scroller.clientHeight;
    this.offset = Math.max(0, least, Math.min(this.offset, distance - ROW_HEIGHT));
    this.scroller.classList.add("steered");
    this.scroller.focus();
    this.draw();
    this.onCursorMove(this);
  }
}
