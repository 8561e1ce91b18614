// Helpers for the document. Text from a profile enters it only as text nodes, never as markup.

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 */
export function element(tag, className = "", ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/**
 * @param {string} className
 * @param {() => void} action
 * @param {(Node | string)[]} children
 */
export function button(className, action, ...children) {
  const made = element("button", className, ...children);
  made.type = "button";
  made.addEventListener("click", action);
  return made;
}

/**
 * Keeps a name of megabytes from stalling the browser.
 * @param {string} text
 */
export function abridge(text) {
  return text.length > 1000 ? `${text.slice(0, 700)} … ${text.slice(-200)}` : text;
}

/** @param {string} name Of a custom property in theme.css, without the dashes. */
export function themeValue(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

/**
 * Clears a canvas and gives it one pixel for each of the screen's.
 * @param {HTMLCanvasElement} canvas
 * @param {number} width In CSS pixels, as are the coordinates of the context returned.
 * @param {number} height
 */
export function prepareCanvas(canvas, width, height) {
  const ratio = window.devicePixelRatio;
  const [across, down] = [Math.round(width * ratio), Math.round(height * ratio)];
  if (canvas.width !== across) canvas.width = across;
  if (canvas.height !== down) canvas.height = down;
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.setTransform(ratio, 0, 0, ratio, 0, 0);
  context.clearRect(0, 0, width + 1, height + 1);
  return context;
}

/**
 * Calls back when the window moves to a screen of another pixel density.
 * @param {() => void} listener
 */
export function onDensityChange(listener) {
  matchMedia(`(resolution: ${window.devicePixelRatio}dppx)`).addEventListener(
    "change",
    () => {
      listener();
      onDensityChange(listener);
    },
    { once: true },
  );
}

/** @param {string} text */
export async function copyText(text) {
  if (navigator.clipboard) return navigator.clipboard.writeText(text);
  // Pages served over plain HTTP have no clipboard object.
  /** @param {ClipboardEvent} event */
  const supply = (event) => {
    event.clipboardData?.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", supply, { once: true });
  if (!document.execCommand("copy")) throw new Error("the browser refused");
}

/**
 * A frame's name, whose package gives way first when there is too little room.
 * @param {string} name
 */
export function nameParts(name) {
  const [, qualifier = "", rest = name] = /^((?:[\w$]+\/)+)(.+)$/.exec(abridge(name)) ?? [];
  return [element("span", "quiet", qualifier), element("span", "", abridge(rest))];
}

/**
 * Replaces an element's children. If one of its buttons had the focus, the one in its place gets it.
 * @param {HTMLElement} parent
 * @param {(Node | string)[]} children
 */
export function refill(parent, ...children) {
  const place = [...parent.querySelectorAll("button")].findIndex((each) => each.matches(":focus"));
  parent.replaceChildren(...children);
  parent.querySelectorAll("button")[place]?.focus({ preventScroll: true });
}

/** The first button of each row in the tables that are in view. */
export function visibleRows() {
  const rows = document.querySelectorAll("main tbody td:first-child button");
  return /** @type {HTMLElement[]} */ ([...rows]).filter((row) => row.offsetParent);
}
