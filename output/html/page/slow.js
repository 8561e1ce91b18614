// The view of requests: their names, and for one name its durations, why some were slow, and the
// traces of those. The page adds the graph of slow against typical.

import { abridge, button, byId, element, refill } from "./dom.js";
import { formatCount, formatDuration, formatMoment, formatPlural } from "./format.js";
import { Histogram } from "./histogram.js";
import { isApplication } from "./kinds.js";
import { colourChip, figureTable, hideTooltip, showTooltip } from "./tooltip.js";

const MOST_NAMES = 200;
const MOST_TRACES = 10;

/**
 * @param {HTMLElement} table
 * @param {string[]} headings
 * @param {(string | HTMLElement)[][]} rows
 */
function fillTable(table, headings, rows) {
  /** @type {(tag: "th" | "td", cells: (string | HTMLElement)[]) => HTMLElement} */
  const line = (tag, cells) =>
    element("tr", "", ...cells.map((cell, place) => element(tag, place ? "figure" : "", cell)));
  refill(
    table,
    element("thead", "", line("th", headings)),
    element("tbody", "", ...rows.map((row) => line("td", row))),
  );
}

/**
 * The application's innermost method on the way to most extra time. A server's stacks begin with
 * screens of frames that all requests share, so the graph opens here.
 * @param {import("./boxes.js").BoxTree} tree
 */
export function tellingBox(tree) {
  /** @param {import("./boxes.js").Box} box */
  const extra = (box) => box.total - box.totalBefore;
  let found = tree.root;
  for (let box = tree.root; tree.children(box).length > 0 && extra(tree.root) > 0; ) {
    box = tree.children(box).reduce((most, each) => (extra(each) > extra(most) ? each : most));
    if (extra(box) < extra(tree.root) / 4) break;
    if (isApplication(tree.kind(box), tree.label(box))) found = box;
  }
  return found;
}

export class SlowRequests {
  /** @param {import("./session.js").Session} session */
  constructor(session) {
    this.session = session;
    this.canvas = /** @type {HTMLCanvasElement} */ (byId("durations"));
    /** @type {Histogram | null} */
    this.histogram = null;
    const { canvas } = this;
    canvas.addEventListener("pointermove", (event) => this.follow(event));
    canvas.addEventListener("pointerleave", hideTooltip);
    canvas.addEventListener("click", (event) => {
      const trace = this.exampleOf(this.histogram?.groupAt(event.offsetX));
      if (trace) session.openTrace(trace);
    });
    new ResizeObserver(() => this.drawHistogram()).observe(canvas);
    const input = /** @type {HTMLInputElement} */ (byId("trace"));
    input.addEventListener("keydown", ({ key }) => {
      if (key === "Enter" && input.value.trim()) session.openTrace(input.value.trim());
    });
  }

  /** @param {import("./data.js").Group | undefined} group */
  exampleOf(group) {
    const { requests } = this.session;
    const [id] = group ? requests.longest(this.session.distribution().name, group.to, 1) : [];
    return group && id && requests.duration[id] >= group.from ? requests.recording.traceOf(id) : "";
  }

  /** @param {PointerEvent} event */
  follow(event) {
    const group = this.histogram?.groupAt(event.offsetX);
    this.canvas.style.cursor = group ? "pointer" : "";
    if (!group) return hideTooltip();
    showTooltip(event.clientX, event.clientY, [
      element("div", "name", `${formatDuration(group.from)} to ${formatDuration(group.to)}`),
      figureTable([["Requests", formatCount(group.count)]]),
      element("div", "quiet", "Click for the trace of one, if one was sampled"),
    ]);
  }

  drawHistogram() {
    if (this.canvas.clientWidth === 0) return;
    this.histogram = new Histogram(this.canvas, this.session.distribution());
    this.histogram.draw();
  }

  /** @param {import("./requests.js").Distribution} chosen */
  showLists(chosen) {
    const { session } = this;
    const { requests } = session;
    const names = requests.distributions.slice(0, MOST_NAMES).map((each) => {
      const link = button(
        "method",
        () => session.go({ request: each.name, zoom: [] }),
        element("span", "", abridge(each.name)),
      );
      link.title = abridge(each.name);
      link.setAttribute("aria-current", String(each === chosen));
      return [
        link,
        formatCount(each.count),
        ...[0.5, 0.99].map((share) => formatDuration(each.percentile(share))),
      ];
    });
    const heading =
      names.length < requests.distributions.length
        ? `First ${names.length} of ${formatCount(requests.distributions.length)}`
        : "Request";
    fillTable(byId("request-names"), [heading, "Count", "Median", "p99"], names);
    const traces = session
      .remember("traces", null, () => requests.longest(chosen.name, Infinity, MOST_TRACES))
      .map((id) => {
        const trace = requests.recording.traceOf(id);
        const link = button(
          "method link",
          () => session.openTrace(trace),
          element("span", "", trace.replace(/^0{16}/, "")),
        );
        return [link, formatMoment(requests.start[id]), formatDuration(requests.duration[id])];
      });
    fillTable(byId("traces"), ["Slowest traces", "Start", "Took"], traces);
  }

  /** @param {import("./data.js").Answer | undefined} answer */
  showAnswer(answer) {
    if (!answer) {
      const remedy =
        "The answer of sampler why is on a page that sampler flame makes from .samples files, without --event or a filter.";
      return byId("answer").replaceChildren(element("p", "quiet", remedy));
    }
    const causes = answer.causes.map(({ extra, text, evidence, trace }) => {
      const example = trace
        ? [" ", button("link", () => this.session.openTrace(trace), "Show a trace")]
        : [];
      const words = element("span", "", text, " ", element("span", "quiet", evidence), ...example);
      return element(
        "li",
        "",
        element("b", "more", extra > 0 ? `+${formatDuration(extra)}` : ""),
        words,
      );
    });
    byId("answer").replaceChildren(element("p", "", answer.summary), element("ul", "", ...causes));
  }

  show() {
    const { session } = this;
    const chosen = session.distribution();
    const { name, slow, typical, answer } = chosen;
    this.showLists(chosen);
    byId("request-name").replaceChildren(
      element("span", "name", abridge(name)),
      colourChip("less", `${formatCount(typical.count)} typical`),
      colourChip(
        "more",
        `${formatCount(slow.count)} slow${slow.count ? `, from ${formatDuration(slow.from)}` : ""}`,
      ),
    );
    this.showAnswer(answer);
    const [after, before] = [session.stacks.total[0], session.stacks.totalBefore[0]].map(
      session.amount,
    );
    const figures = session.stacks.isUsed(0)
      ? `${session.event.name} in the average request: ${before} if typical, ${after} if slow`
      : `no ${session.event.name} samples in these ${formatPlural(slow.count + typical.count, "request")}`;
    byId("request-heading").replaceChildren(
      "Slow against typical",
      element("span", "quiet", figures),
    );
    this.drawHistogram();
  }
}
