// A scrolling canvas with time across it, on which a drag or the wheel zooms. The tracks and the
// time order are two.

import { Axis } from "./axis.js";
import { element, prepareCanvas } from "./dom.js";
import { hideTooltip, showTooltip } from "./tooltip.js";

/** @typedef {import("./state.js").Period} Period */

const LEAST_DRAG = 4;
/** Turns of the wheel that follow within this time are one step of the history. */
const WHEEL_PAUSE_MS = 500;

export class TimePane {
  /**
   * @param {HTMLElement} scroller
   * @param {import("./session.js").Session} session
   */
  constructor(scroller, session) {
    this.scroller = scroller;
    this.session = session;
    this.hint = "";
    this.canvas = element("canvas");
    this.band = element("div", "band");
    this.band.hidden = true;
    this.content = element("div", "", element("div", "viewport", this.canvas, this.band));
    scroller.append(this.content);
    scroller.tabIndex = 0;
    this.axis = new Axis([0, 1], 0, 1);
    /** @type {number | null} The x at which the button went down. */
    this.anchor = null;
    this.wheeledAt = -Infinity;
    this.listen();
  }

  listen() {
    const { canvas, scroller } = this;
    canvas.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      this.anchor = event.offsetX;
      canvas.setPointerCapture(event.pointerId);
    });
    canvas.addEventListener("pointermove", (event) => this.follow(event));
    canvas.addEventListener("pointerup", (event) => this.release(event));
    canvas.addEventListener("pointercancel", () => this.endDrag());
    canvas.addEventListener(
      "pointerleave",
      (event) => event.pointerType === "touch" || hideTooltip(),
    );
    canvas.addEventListener("wheel", (event) => this.turnWheel(event), { passive: false });
    scroller.addEventListener("scroll", () => {
      hideTooltip();
      this.draw();
    });
    new ResizeObserver(() => scroller.clientWidth > 0 && this.show()).observe(scroller);
  }

  /** @param {PointerEvent} event */
  follow(event) {
    const { anchor, band } = this;
    band.hidden = anchor === null || Math.abs(event.offsetX - anchor) < LEAST_DRAG;
    band.style.left = `${Math.min(anchor ?? 0, event.offsetX)}px`;
    band.style.width = `${Math.abs(event.offsetX - (anchor ?? 0))}px`;
    const content = band.hidden ? this.describe(event.offsetX, event.offsetY) : [];
    if (content.length > 0) showTooltip(event.clientX, event.clientY, content);
    else hideTooltip();
  }

  endDrag() {
    this.anchor = null;
    this.band.hidden = true;
  }

  /** @param {PointerEvent} event */
  release(event) {
    const { anchor, axis } = this;
    this.endDrag();
    if (anchor === null) return;
    if (Math.abs(event.offsetX - anchor) < LEAST_DRAG) {
      this.follow(event);
      return this.click(event);
    }
    const [from, to] = [anchor, event.offsetX].map((x) => axis.timeAt(x)).sort((a, b) => a - b);
    this.choose(from, to, false);
  }

  /**
   * @param {number} from
   * @param {number} to
   * @param {boolean} amends
   */
  choose(from, to, amends) {
    const [start, end] = this.session.rows?.period ?? [from, to];
    const length = Math.min(Math.max(2, Math.round(to - from)), end - start);
    const first = Math.max(start, Math.min(Math.round(from), end - length));
    this.session.go({ range: length < end - start ? [first, first + length] : null }, amends);
  }

  /**
   * @param {number} centre The time that stays in place.
   * @param {number} factor
   * @param {number} shift As a share of what is in view.
   * @param {boolean} amends
   */
  move(centre, factor, shift, amends) {
    const [from, to] = this.axis.period;
    const fixed = centre + shift * (to - from);
    this.choose(fixed - (centre - from) * factor, fixed + (to - centre) * factor, amends);
  }

  /** @param {WheelEvent} event */
  turnWheel(event) {
    const zooms = event.ctrlKey || event.metaKey;
    const sideways = event.shiftKey
      ? event.deltaX || event.deltaY
      : Math.abs(event.deltaX) > Math.abs(event.deltaY)
        ? event.deltaX
        : 0;
    if (!zooms && !sideways) return;
    event.preventDefault();
    const amends = event.timeStamp - this.wheeledAt < WHEEL_PAUSE_MS;
    this.wheeledAt = event.timeStamp;
    this.move(
      this.axis.timeAt(event.offsetX),
      zooms ? 2 ** (event.deltaY / 200) : 1,
      zooms ? 0 : sideways / this.axis.width,
      amends,
    );
  }

  /** @param {KeyboardEvent} event */
  press({ key }) {
    const change = new Map([
      ["+", [0.5, 0]],
      ["=", [0.5, 0]],
      ["-", [2, 0]],
      ["ArrowLeft", [1, -0.25]],
      ["ArrowRight", [1, 0.25]],
    ]).get(key);
    if (change)
      this.move((this.axis.period[0] + this.axis.period[1]) / 2, change[0], change[1], false);
    return Boolean(change);
  }

  /**
   * Clears the canvas, which stays in view while content of this height scrolls.
   * @param {number} height
   */
  prepare(height) {
    const room = this.scroller.clientHeight;
    this.content.style.height = `${Math.max(room, height)}px`;
    this.canvas.style.height = `${room}px`;
    const context = prepareCanvas(this.canvas, this.content.clientWidth, room);
    context.font = this.session.palette.font;
    context.textBaseline = "middle";
    return context;
  }

  /** Works out what there is to draw, and draws it. */
  show() {}

  draw() {}

  /**
   * @param {number} _x
   * @param {number} _y
   * @returns {HTMLElement[]}
   */
  describe(_x, _y) {
    return [];
  }

  /** @param {PointerEvent} _event */
  click(_event) {}
}
