// Says what the colours mean.

import { byId, element } from "./dom.js";
import { formatShare } from "./format.js";
import { KINDS, STATES } from "./kinds.js";
import { colourChip } from "./tooltip.js";

/**
 * The kinds that occur, each with its share of self counts.
 * @param {import("./stacks.js").Stacks} stacks
 * @param {boolean} hasShares
 */
function kindItems(stacks, hasShares) {
  const { self, total } = stacks.sumByKey(KINDS.length, (node) => stacks.kind[node]);
  return KINDS.flatMap(({ id, label }, kind) => {
    if (total[kind] === 0) return [];
    const item = element("li", "", colourChip(`kind-${id}`, label));
    if (hasShares && self[kind] > 0)
      item.append(element("span", "quiet", formatShare(self[kind], stacks.total[0])));
    item.title = "The share of stacks that end in a frame of this kind";
    return [item];
  });
}

/**
 * @param {string} className
 * @param {string} label
 */
function legendItem(className, label) {
  return element("li", "", element("span", "chip", element("i", `swatch ${className}`), label));
}

/** @param {import("./session.js").Session} session */
export function showLegend(session) {
  if (session.state.view === "threads") {
    const states = STATES.slice(1).map(({ id, label }) => colourChip(`state-${id}`, label));
    const chips = [...states, colourChip("pause", "Pause")];
    return byId("legend").replaceChildren(...chips.map((chip) => element("li", "", chip)));
  }
  const items = session.comparison
    ? [
        legendItem("ramp-more", `More than ${session.comparison.sides[0]}`),
        legendItem("ramp-less", `Less than ${session.comparison.sides[0]}`),
        legendItem("unchanged", "Within sampling noise"),
      ]
    : session.remember("legend", session.state.view, () =>
        kindItems(session.stacks, session.state.view !== "order"),
      );
  byId("legend").replaceChildren(
    ...items,
    legendItem("crumbs", "Too narrow to draw"),
    ...(session.matches ? [legendItem("matched", "Search match; underlined, the way to one")] : []),
  );
}
