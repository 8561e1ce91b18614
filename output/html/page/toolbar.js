// The buttons that choose a view, and the search box.

import { formatGrowth } from "./comparison.js";
import { button, byId, element, refill } from "./dom.js";
import { formatCount, formatShare } from "./format.js";

/** @type {["threads" | "lines" | "native" | "labels", string, string][]} */
const SWITCHES = [
  ["threads", "Threads", "Start each stack with its thread"],
  ["lines", "Lines", "Tell the lines of a method apart"],
  ["native", "Native", "Show native, C++ and kernel frames"],
  ["labels", "Labels", "Start each stack with its labels"],
];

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
  const { place, count } = matches.visit;
  const visit = place < 0 ? "" : ` · ${formatCount(place + 1)} of ${formatCount(count)}`;
  if (!comparison) return [problem, share, ` matched, ${amount(total)}${visit}`];
  const noise = comparison.isNoise(total, totalBefore) ? ", within noise" : "";
  const before = formatShare(totalBefore, stacks.totalBefore[0]);
  return [
    problem,
    `${before} → `,
    share,
    ` matched (${formatGrowth(total, totalBefore)}${noise})${visit}`,
  ];
}

export class Toolbar {
  /**
   * @param {import("./session.js").Session} session
   * @param {(view: string) => void} openView
   */
  constructor(session, openView) {
    this.session = session;
    this.viewButtons = [
      ...byId("views").querySelectorAll("button"),
      ...byId("time-views").querySelectorAll("button"),
    ];
    this.search = /** @type {HTMLInputElement} */ (byId("search"));
    this.width = /** @type {HTMLSelectElement} */ (byId("width"));
    for (const view of this.viewButtons) view.addEventListener("click", () => openView(view.value));
    byId("reversed").addEventListener("click", () => session.toggleReversed());
    byId("theme").addEventListener("click", () => session.toggleTheme());
    this.width.addEventListener("change", () => session.go({ width: this.width.value }));

    // All that is typed in one visit to the box is one step of the history, and clearing it another.
    let isTyping = false;
    this.search.addEventListener("input", () => {
      const search = this.search.value;
      session.go({ search }, isTyping && search !== "");
      isTyping = search !== "";
    });
    const endTyping = () => {
      isTyping = false;
    };
    this.search.addEventListener("blur", endTyping);
    window.addEventListener("popstate", endTyping);
  }

  nextEvent() {
    const { events, event } = this.session;
    this.session.openEvent(events[(events.indexOf(event) + 1) % events.length].name);
  }

  showEvents() {
    const { session } = this;
    const buttons = session.events.map(({ name }) => {
      const made = button("", () => session.openEvent(name), name);
      made.value = name;
      made.setAttribute("aria-pressed", String(name === session.event.name));
      return made;
    });
    refill(byId("events"), ...buttons);
    byId("events").hidden = buttons.length < 2;
  }

  /** Only those that would change something. */
  showSwitches() {
    const { session } = this;
    const spelling = session.spelling();
    const useful = SWITCHES.filter(([key]) => session.rows?.offers[key]);
    const buttons = useful.map(([key, label, title]) => {
      const made = button(
        "",
        () => session.go({ [key]: spelling[key] ? "off" : "on", zoom: [] }),
        label,
      );
      Object.assign(made, { value: key, title });
      made.setAttribute("aria-pressed", String(spelling[key]));
      return made;
    });
    refill(byId("switches"), ...buttons);
    byId("switches").hidden = buttons.length === 0 || session.state.view === "threads";
  }

  showFilters() {
    const { session } = this;
    const chips = /** @type {const} */ (["thread", "trace"])
      .filter((key) => session.isFilteredBy(key))
      .map((key) => {
        const leave = () =>
          session.go({ [key]: "", range: key === "trace" ? null : session.state.range });
        const chip = button(
          "filter",
          leave,
          element("span", "", `Only ${key} ${session.state[key]}`),
          "×",
        );
        chip.title = `Stop showing only this ${key}`;
        return chip;
      });
    byId("filters").replaceChildren(...chips);
    byId("filters").hidden = chips.length === 0;
  }

  show() {
    const { session } = this;
    const { view, reversed, search, width } = session.state;
    for (const each of this.viewButtons) {
      each.setAttribute("aria-pressed", String(each.value === view));
      each.hidden = !session.hasView(each.value);
    }
    byId("time-views").hidden = !session.hasView("threads") && !session.hasView("requests");
    this.showEvents();
    this.showSwitches();
    this.showFilters();
    byId("reversed").setAttribute("aria-pressed", String(reversed));
    byId("reversed").hidden = view !== "flame" && view !== "icicle";
    byId("width-choice").hidden = !session.comparison || view === "table";
    const [before, after] = session.comparison?.sides ?? [];
    [`${before} + ${after}`, before, after].forEach((text, place) => {
      this.width.options[place].text = text ?? "";
    });
    byId("theme").textContent = session.isDark() ? "Light" : "Dark";
    byId("matched").replaceChildren(...describeMatches(session));
    this.width.value = width;
    if (this.search.value !== search) this.search.value = search;
  }
}
