// The sortable table of methods.

import { amountColumn, changeColumn, methodRow } from "./columns.js";
import { button, byId, element } from "./dom.js";
import { formatCount, formatPlural } from "./format.js";

/** @typedef {import("./columns.js").Column} Column */

const ROWS_AT_ONCE = 200;

export class MethodTable {
  /** @param {import("./session.js").Session} session */
  constructor(session) {
    this.session = session;
    this.table = /** @type {HTMLTableElement} */ (byId("table").firstElementChild);
    /** @type {number[]} The methods that the search lets through, in order. */
    this.methods = [];
    /** @type {Column[]} */
    this.columns = [];
    /** @type {unknown[]} What decides the rows. When it changes, the list starts from its top. */
    this.listed = [];
    byId("more-rows").addEventListener("click", () => this.appendRows());
  }

  /** The first is the default order. */
  makeColumns() {
    const { session } = this;
    const { self, total, selfBefore, totalBefore } = session.methodSums();
    const [whole, wholeBefore] = [session.stacks.total[0], session.stacks.totalBefore[0]];
    if (!session.comparison) {
      return [
        amountColumn(session, "self", "Self", self, whole),
        amountColumn(session, "total", "Total", total, whole),
      ];
    }
    const [before, after] = session.comparison.sides;
    return [
      changeColumn(session, "self-change", "Self change", self, selfBefore),
      amountColumn(session, "self-before", `Self ${before}`, selfBefore, wholeBefore),
      amountColumn(session, "self", `Self ${after}`, self, whole),
      changeColumn(session, "total-change", "Total change", total, totalBefore),
      amountColumn(session, "total-before", `Total ${before}`, totalBefore, wholeBefore),
      amountColumn(session, "total", `Total ${after}`, total, whole),
    ];
  }

  /**
   * Largest or last first.
   * @param {Column | undefined} column None for the name.
   */
  sorted(column) {
    const { names } = this.session.stacks.methods;
    const { total, totalBefore } = this.session.methodSums();
    const methods = [...names.keys()].filter((method) => total[method] + totalBefore[method] > 0);
    if (!column) return methods.sort((a, b) => (names[a] < names[b] ? 1 : -1));
    return methods.sort((a, b) => column.value(b) - column.value(a) || total[b] - total[a]);
  }

  show() {
    const { session } = this;
    const { sort, ascending } = session.state;
    this.columns = this.makeColumns();
    const column =
      sort === "name" ? undefined : (this.columns.find(({ id }) => id === sort) ?? this.columns[0]);
    const sortedBy = column?.id ?? "name";
    const matched = session.matches?.among(session.stacks.methods);
    this.methods = session
      .remember("order", sortedBy, () => this.sorted(column))
      .filter((method) => !matched || matched[method]);
    if (ascending) this.methods.reverse();
    const listed = [session.methodSums(), matched, sortedBy, ascending];
    if (listed.some((part, at) => part !== this.listed[at])) byId("table").scrollTop = 0;
    this.listed = listed;
    this.showHeadings(sortedBy);
    this.table.tBodies[0].replaceChildren();
    this.appendRows();
  }

  /** @param {string} sortedBy */
  showHeadings(sortedBy) {
    const { session } = this;
    const { ascending } = session.state;
    const focused = this.table.tHead?.contains(document.activeElement);
    const cells = [{ id: "name", heading: "Method" }, ...this.columns].map(({ id, heading }) => {
      const sort = () =>
        session.go({ sort: id, ascending: id === sortedBy ? !ascending : id === "name" });
      const cell = element("th", id === "name" ? "" : "figure", button("", sort, heading));
      if (id === sortedBy) cell.setAttribute("aria-sort", ascending ? "ascending" : "descending");
      return cell;
    });
    this.table.tHead?.replaceChildren(element("tr", "", ...cells));
    if (focused)
      /** @type {HTMLElement} */ (this.table.querySelector("[aria-sort] button")).focus();
  }

  appendRows() {
    const { methods, session, columns } = this;
    const body = this.table.tBodies[0];
    const next = methods.slice(body.rows.length, body.rows.length + ROWS_AT_ONCE);
    body.append(...next.map((method) => methodRow(session, method, columns)));
    const isWhole = body.rows.length === methods.length;
    const shown = isWhole ? "" : `${formatCount(body.rows.length)} of `;
    byId("row-count").textContent =
      shown + formatPlural(methods.length, session.matches ? "matching method" : "method");
    byId("more-rows").hidden = isWhole;
  }
}
