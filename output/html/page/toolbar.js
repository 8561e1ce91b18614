// The buttons that choose a view, and the search box.

import { formatGrowth } from "./comparison.js";
import { byId, element } from "./dom.js";
import { formatShare } from "./format.js";

/** @param {import("./session.js").Session} session */
function describeMatches({ matches, stacks, amount, comparison, searcher }) {
  if (searcher.running && searcher.wanted) return [element("span", "quiet", "Searching…")];
  if (!matches) return [];
  const { total, totalBefore, found } = matches;
  const problem = element(
    "span",
    "problem",
    found.problem ? `As plain text (${found.problem}): ` : "",
  );
  if (matches.nodes.length === 0) return [problem, "No match"];
  const share = element("b", "", formatShare(total, stacks.total[0]));
  if (!comparison) return [problem, share, ` matched, ${amount(total)}`];
  const noise = comparison.isNoise(total, totalBefore) ? ", within noise" : "";
  const before = formatShare(totalBefore, stacks.totalBefore[0]);
  return [problem, `${before} → `, share, ` matched (${formatGrowth(total, totalBefore)}${noise})`];
}

export class Toolbar {
  /**
   * @param {import("./session.js").Session} session
   * @param {(view: string) => void} openView
   */
  constructor(session, openView) {
    this.session = session;
    this.viewButtons = [...byId("views").querySelectorAll("button")];
    this.search = /** @type {HTMLInputElement} */ (byId("search"));
    this.width = /** @type {HTMLSelectElement} */ (byId("width"));
    for (const view of this.viewButtons) view.addEventListener("click", () => openView(view.value));
    byId("reversed").addEventListener("click", () => session.toggleReversed());
    byId("theme").addEventListener("click", () => session.toggleTheme());
    this.width.addEventListener("change", () => session.go({ width: this.width.value }));

    // All that is typed in one visit to the box is one step of the history.
    let isTyping = false;
    this.search.addEventListener("input", () => {
      session.go({ search: this.search.value }, isTyping);
      isTyping = true;
    });
    const endTyping = () => {
      isTyping = false;
    };
    this.search.addEventListener("blur", endTyping);
    window.addEventListener("popstate", endTyping);
  }

  show() {
    const { session } = this;
    const { view, reversed, search, width } = session.state;
    for (const each of this.viewButtons)
      each.setAttribute("aria-pressed", String(each.value === view));
    byId("reversed").setAttribute("aria-pressed", String(reversed));
    byId("reversed").hidden = view === "table" || view === "method";
    byId("width-choice").hidden = !session.comparison || view === "table";
    byId("theme").textContent = session.isDark() ? "Light" : "Dark";
    byId("matched").replaceChildren(...describeMatches(session));
    this.width.value = width;
    if (this.search.value !== search) this.search.value = search;
  }
}
