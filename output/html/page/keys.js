// The keys that work anywhere on the page. The help in index.html lists them.

import { byId, visibleRows } from "./dom.js";

/**
 * @param {import("./page.js").Page} page
 * @param {KeyboardEvent} event
 */
function pressInSearchBox(page, event) {
  if (event.key === "Escape") page.session.go({ search: "" });
  else if (event.key !== "Enter") return false;
  page.focusView();
  return true;
}

/**
 * Moves the focus among the rows of the tables in view, from one table on to the next.
 * @param {string} key
 */
function moveAmongRows(key) {
  const rows = visibleRows();
  const place = rows.findIndex((row) => row.matches(":focus"));
  const last = rows.length - 1;
  const next = new Map([
    ["ArrowDown", place + 1],
    ["ArrowUp", place - 1],
    ["PageDown", place + 20],
    ["PageUp", place - 20],
    ["Home", 0],
    ["End", last],
  ]).get(key);
  if (next === undefined || last < 0) return false;
  rows[Math.max(0, Math.min(next, last))].focus();
  return true;
}

/**
 * @param {import("./page.js").Page} page
 * @returns {Map<string, () => void>}
 */
function commandsOf(page) {
  const { session } = page;
  return new Map([
    ["/", () => page.focusSearch()],
    ["?", () => page.showHelp()],
    ["Escape", () => page.undoNarrowing()],
    ["f", () => page.openView("flame")],
    ["i", () => page.openView("icicle")],
    ["t", () => page.openView("table")],
    ["m", () => page.openView("method")],
    ["w", () => page.openView("threads")],
    ["o", () => page.openView("order")],
    ["q", () => page.openView("requests")],
    ["e", () => page.toolbar.nextEvent()],
    ["h", () => page.timeline?.toggleChart()],
    ["b", () => page.timeline?.toggleBaseline()],
    ["r", () => session.toggleReversed()],
    ["d", () => session.toggleTheme()],
    ["c", () => page.copyName()],
    ["n", () => page.visitMatch(1)],
    ["N", () => page.visitMatch(-1)],
  ]);
}

/** @param {import("./page.js").Page} page */
export function listenToKeys(page) {
  const commands = commandsOf(page);

  /** @param {KeyboardEvent} event */
  const press = (event) => {
    const target = /** @type {HTMLElement} */ (event.target);
    const hasModifier = event.ctrlKey || event.metaKey || event.altKey;
    // The browser's own search cannot see into a canvas.
    if (event.key === "f" && hasModifier && !event.altKey && target !== byId("search")) {
      page.focusSearch();
      return true;
    }
    if (hasModifier || event.isComposing) return false;
    if (target.matches("select") && !commands.has(event.key)) return false;
    if (target === byId("trace") && event.key !== "Escape") return false;
    if (target === byId("search")) return pressInSearchBox(page, event);
    const command = commands.get(event.key);
    command?.();
    if (command) return true;
    if (event.key === "Enter" && target.matches("button")) return false;
    const graph = page.activeGraph();
    if (graph && !target.closest("main table, .neighbours")) return graph.press(event.key);
    return page.timePane()?.press(event) || moveAmongRows(event.key);
  };

  document.addEventListener("keydown", (event) => {
    if (event.defaultPrevented || document.querySelector("dialog[open]")) return;
    if (press(event)) event.preventDefault();
  });
}
