// The keys that work anywhere on the page. The help in index.html lists them.

import { byId } from "./dom.js";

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
    if (hasModifier || event.isComposing || target.matches("select")) return false;
    if (target === byId("search")) return pressInSearchBox(page, event);
    const command = commands.get(event.key);
    command?.();
    if (command) return true;
    if (event.key === "Enter" && target.matches("button")) return false;
    return page.activeGraph()?.press(event.key);
  };

  document.addEventListener("keydown", (event) => {
    if (event.defaultPrevented || document.querySelector("dialog[open]")) return;
    if (press(event)) event.preventDefault();
  });
}
