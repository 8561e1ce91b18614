// The figures for what the pointer or the keyboard is on.

import { formatGrowth, formatSigned } from "./comparison.js";
import { abridge, byId, element } from "./dom.js";
import { formatCount, formatShare } from "./format.js";
import { KINDS, labelOfKind } from "./kinds.js";

/** @typedef {import("./boxes.js").Box} Box */
/** @typedef {import("./session.js").Session} Session */

/**
 * @param {number} x Of the pointer, in the window.
 * @param {number} y
 * @param {HTMLElement[]} content
 */
export function showTooltip(x, y, content) {
  const tooltip = byId("tooltip");
  tooltip.replaceChildren(...content);
  tooltip.hidden = false;
  const { offsetWidth: width, offsetHeight: height } = tooltip;
  const left = Math.max(4, Math.min(x + 12, window.innerWidth - width - 4));
  const top = y + 20 + height < window.innerHeight ? y + 20 : Math.max(4, y - 14 - height);
  tooltip.style.transform = `translate(${Math.round(left)}px, ${Math.round(top)}px)`;
}

export function hideTooltip() {
  byId("tooltip").hidden = true;
}

/** @param {(string | HTMLElement)[][]} rows Each starts with its heading. */
export function figureTable(rows) {
  const lines = rows.map(([heading, ...cells]) =>
    element("tr", "", element("th", "", heading), ...cells.map((cell) => element("td", "", cell))),
  );
  return element("table", "", ...lines);
}

/**
 * @param {Session} session
 * @param {string} heading
 * @param {number} after
 * @param {number} before
 */
function figureRow(session, heading, after, before) {
  const { amount, comparison } = session;
  if (!comparison) {
    const row = [heading, amount(after), formatShare(after, session.stacks.total[0])];
    const { unit, interval } = session.event.metadata;
    if (unit !== "intervals" || !interval) return row;
    return [...row, element("span", "quiet", `${formatCount(after)} × ${amount(1)}`)];
  }
  const verdict = comparison.verdict(after, before);
  return [
    heading,
    `${amount(before)} → ${amount(after)}`,
    element("span", verdict, formatSigned(after - before, amount)),
    element("span", verdict, formatGrowth(after, before)),
    element("span", "quiet", verdict === "noise" && after + before > 0 ? "within noise" : ""),
  ];
}

/**
 * @param {import("./boxes.js").BoxTree} tree
 * @param {Box} box
 * @param {string} event
 */
function describeKinds(tree, box, event) {
  const parts = tree
    .sumByKind(box)
    .map((sum, kind) => ({ sum, kind }))
    .filter(({ sum, kind }) => sum > 0 && kind > 0)
    .sort((a, b) => b.sum - a.sum);
  const whole = box.total + box.totalBefore;
  return parts.map(({ sum, kind }) =>
    colourChip(
      `kind-${KINDS[kind].id}`,
      `${labelOfKind(kind, event)} ${parts.length > 1 ? formatShare(sum, whole) : ""}`,
    ),
  );
}

/**
 * @param {string} colour The name of a property in theme.css.
 * @param {string} text
 */
export function colourChip(colour, text) {
  const swatch = element("i", "swatch");
  swatch.style.background = `var(--${colour})`;
  return element("span", "chip", swatch, text);
}

/** @typedef {[heading: string, after: number, before: number]} Figure */

/**
 * A reversed graph divides up self time, so no width in it is a frame's total.
 * @param {Session} session
 * @param {import("./boxes.js").BoxTree} tree
 * @param {Box} box
 * @returns {Figure[]}
 */
export function figuresOf(session, tree, box) {
  const { total, totalBefore, key } = box;
  if (!tree.isReversed || !box.parent) {
    const [self, selfBefore] = tree.self(box);
    return [
      ["Total", total, totalBefore],
      ["Self", self, selfBefore],
    ];
  }
  if (box.depth > 1) return [["Leaf's self by this path", total, totalBefore]];
  const sums = session.remember("untiered sums", null, () =>
    tree.stacks.sumByKey(tree.labels.length, (node) => tree.keyAt(node)),
  );
  return [
    ["Self", total, totalBefore],
    ["Total", sums.total[key], sums.totalBefore[key]],
  ];
}

/**
 * @param {Session} session
 * @param {import("./layout.js").Layout} layout
 * @param {import("./layout.js").Cell} cell
 */
export function describeCell(session, { tree, zoomed }, { box, crumbs }) {
  if (crumbs) {
    const total = crumbs.reduce((sum, crumb) => sum + crumb.total, 0);
    const before = crumbs.reduce((sum, crumb) => sum + crumb.totalBefore, 0);
    const name =
      crumbs.length > 1 ? `${formatCount(crumbs.length)} narrow frames` : tree.label(crumbs[0]);
    return [
      element("div", "name", abridge(name)),
      figureTable([figureRow(session, tree.isReversed ? "Self" : "Total", total, before)]),
    ];
  }
  const rows = figuresOf(session, tree, box).map(([heading, after, before]) =>
    figureRow(session, heading, after, before),
  );
  if (!session.comparison && zoomed.key >= 0 && box.depth > zoomed.depth) {
    rows.push([zoomed.parent ? "Of zoom" : "Of method", "", formatShare(box.total, zoomed.total)]);
  }
  return [
    element("div", "name", abridge(tree.label(box))),
    figureTable(rows),
    element("div", "kinds", ...describeKinds(tree, box, session.event.name)),
  ];
}

/**
 * One line, for the status bar and for screen readers.
 * @param {Session} session
 * @param {Figure[]} figures
 */
export function summarise(session, figures) {
  const { amount, comparison } = session;
  /** @param {number[]} counts */
  const describe = ([after, before]) => {
    if (!comparison) return `${amount(after)} (${formatShare(after, session.stacks.total[0])})`;
    const noise = after + before > 0 && comparison.isNoise(after, before) ? ", within noise" : "";
    return `${amount(before)} → ${amount(after)} (${formatGrowth(after, before)}${noise})`;
  };
  return figures.map(([name, ...counts]) => `${name.toLowerCase()} ${describe(counts)}`).join(", ");
}
