// The lists of one method's direct callers and callees, and its own figures.

import { amountColumn, changeColumn, methodRow } from "./columns.js";
import { abridge, byId, element } from "./dom.js";
import { formatCount } from "./format.js";
import { summarise } from "./tooltip.js";

const MAX_NEIGHBOURS = 200;

/**
 * @param {import("./session.js").Session} session
 * @param {string} heading
 * @param {number} whole The method's total.
 * @param {(node: number) => number} neighbourAt The neighbour in a call that ends at a node, or -1.
 */
function neighbourList(session, heading, whole, neighbourAt) {
  const { stacks } = session;
  const { total, totalBefore } = stacks.sumByKey(stacks.methods.names.length, neighbourAt);
  /** @param {number} method */
  const weight = (method) => total[method] + totalBefore[method];
  const methods = [...total.keys()].filter(weight).sort((a, b) => weight(b) - weight(a));
  const column = session.comparison
    ? changeColumn(session, "", "Change", total, totalBefore)
    : amountColumn(session, "", "Share of this method", total, whole);
  const rows = methods
    .slice(0, MAX_NEIGHBOURS)
    .map((method) => methodRow(session, method, [column]));
  const shown = rows.length < methods.length ? `largest ${rows.length} of ` : "";
  const count = element(
    "span",
    "quiet",
    methods.length ? shown + formatCount(methods.length) : "none",
  );
  const headings = [
    element("th", "", heading, " ", count),
    element("th", "figure", column.heading),
  ];
  const head = element("thead", "", element("tr", "", ...headings));
  return element("table", "", head, element("tbody", "", ...rows));
}

/**
 * @param {import("./session.js").Session} session
 * @param {number} method
 */
export function showNeighbours(session, method) {
  const { stacks } = session;
  const { self, selfBefore, total, totalBefore } = session.methodSums();
  /** @param {number} node */
  const callerOf = (node) => stacks.methodAt(stacks.parent[node]);
  const { callers, callees } = session.remember("neighbours", method, () => ({
    callers: neighbourList(session, "Callers", total[method], (node) =>
      stacks.methodAt(node) === method ? callerOf(node) : -1,
    ),
    callees: neighbourList(session, "Callees", total[method], (node) =>
      callerOf(node) === method ? stacks.methodAt(node) : -1,
    ),
  }));
  const hadFocus = document.activeElement?.closest(".neighbours");
  for (const [id, table] of Object.entries({ "caller-list": callers, "callee-list": callees })) {
    if (table.isConnected) continue;
    byId(id).replaceChildren(table);
    byId(id).scrollTop = 0;
    if (hadFocus === byId(id)) (table.querySelector("button") ?? byId(id)).focus();
  }
  const figures = summarise(session, [
    ["Total", total[method], totalBefore[method]],
    ["Self", self[method], selfBefore[method]],
  ]);
  byId("method-summary").replaceChildren(
    element("b", "name", abridge(stacks.methods.names[method])),
    element("span", "", figures),
  );
}
