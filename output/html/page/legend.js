// Says what the colours mean.

import { byId, element } from "./dom.js";
import { formatShare } from "./format.js";
import { KINDS } from "./kinds.js";
import { kindChip } from "./tooltip.js";

/**
 * The kinds that occur, each with its share of self counts.
 * @param {import("./stacks.js").Stacks} stacks
 */
function kindItems(stacks) {
  const { self, total } = stacks.sumByKey(KINDS.length, (node) => stacks.kind[node]);
  return KINDS.flatMap(({ id, label }, kind) => {
    if (total[kind] === 0) return [];
    const item = element("li", "", kindChip(id, label));
    if (self[kind] > 0)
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
  const items = session.comparison
    ? [
        legendItem("ramp-more", "More than before"),
        legendItem("ramp-less", "Less than before"),
        legendItem("unchanged", "Within sampling noise"),
      ]
    : session.remember("legend", null, () => kindItems(session.stacks));
  byId("legend").replaceChildren(
    ...items,
    legendItem("crumbs", "Too narrow to draw"),
    ...(session.matches ? [legendItem("matched", "Search match")] : []),
  );
}
