// Says what the colours mean.

import { byId, element } from "./dom.js";
import { formatShare } from "./format.js";
import { BLOCKED, KINDS, labelOfKind, RUNNING, STATES } from "./kinds.js";
import { colourChip } from "./tooltip.js";

/**
 * The kinds that occur, each with its share of self counts.
 * @param {import("./session.js").Session} session
 * @param {boolean} hasShares
 */
function kindItems({ stacks, event }, hasShares) {
  const { self, total } = stacks.sumByKey(KINDS.length, (node) => stacks.kind[node]);
  return KINDS.flatMap(({ id }, kind) => {
    if (total[kind] === 0) return [];
    const item = element("li", "", colourChip(`kind-${id}`, labelOfKind(kind, event.name)));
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

/**
 * The states that the event's tracks can show.
 * @param {import("./session.js").Session} session
 */
function stateChips({ event, rows }) {
  if (!rows?.millisEach) return [colourChip("state-running", `Samples of ${event.name}`)];
  const tellsStates = event.name === "wall" || event.name === "holder";
  const states = tellsStates ? STATES.slice(1) : [STATES[RUNNING], STATES[BLOCKED]];
  return states.map(({ id, label }) => colourChip(`state-${id}`, label));
}

/** @param {import("./session.js").Session} session */
export function showLegend(session) {
  if (session.state.view === "threads") {
    const chips = [...stateChips(session), colourChip("pause", "Pause")];
    return byId("legend").replaceChildren(...chips.map((chip) => element("li", "", chip)));
  }
  const items = session.comparison
    ? [
        legendItem("ramp-more", `More than ${session.comparison.sides[0]}`),
        legendItem("ramp-less", `Less than ${session.comparison.sides[0]}`),
        legendItem("unchanged", "Within sampling noise"),
      ]
    : session.remember("legend", session.state.view, () =>
        kindItems(session, session.state.view !== "order"),
      );
  byId("legend").replaceChildren(
    ...items,
    legendItem("crumbs", "Too narrow to draw"),
    ...(session.matches ? [legendItem("matched", "Search match; underlined, the way to one")] : []),
  );
}
