// The columns of figures in tables of methods.

import { formatGrowth, formatSigned } from "./comparison.js";
import { abridge, button, element, nameParts } from "./dom.js";
import { formatShare } from "./format.js";

/** @typedef {import("./session.js").Session} Session */

/**
 * @typedef {object} Column
 * @property {string} id
 * @property {string} heading
 * @property {(method: number) => number} value What the column sorts by.
 * @property {(method: number) => HTMLElement} cell
 */

/**
 * @param {Session} session
 * @param {string} id
 * @param {string} heading
 * @param {Float64Array} counts
 * @param {number} whole
 * @returns {Column}
 */
export function amountColumn({ amount }, id, heading, counts, whole) {
  /** @param {number} method */
  const cell = (method) => {
    const count = counts[method];
    const share = element("span", "share", formatShare(count, whole));
    share.style.setProperty("--share", `${(100 * count) / (whole || 1)}%`);
    return element(
      "td",
      count ? "figure" : "figure quiet",
      element("span", "", amount(count)),
      share,
    );
  };
  return { id, heading, value: (method) => counts[method], cell };
}

/**
 * @param {Session} session
 * @param {string} id
 * @param {string} heading
 * @param {Float64Array} afters
 * @param {Float64Array} befores
 * @returns {Column}
 */
export function changeColumn({ amount, comparison }, id, heading, afters, befores) {
  /** @param {number} method */
  const cell = (method) => {
    const [after, before] = [afters[method], befores[method]];
    const verdict = comparison?.verdict(after, before);
    const remark =
      verdict === "noise" && after + before > 0 ? "noise" : formatGrowth(after, before);
    const change = element("span", "", formatSigned(after - before, amount));
    return element("td", `figure ${verdict}`, change, element("span", "growth", remark));
  };
  // Every real change, up or down, comes before the noise.
  /** @param {number} method */
  const value = (method) => {
    const size = Math.abs(afters[method] - befores[method]);
    return comparison?.isNoise(afters[method], befores[method]) ? -1 / (1 + size) : size;
  };
  return { id, heading, value, cell };
}

/**
 * @param {Session} session
 * @param {number} method
 * @param {Column[]} columns
 */
export function methodRow(session, method, columns) {
  const name = session.stacks.methods.names[method];
  const link = button("method", () => session.openMethod(name), ...nameParts(name));
  link.dataset.method = name;
  link.title = abridge(name);
  return element(
    "tr",
    "",
    element("td", "", link),
    ...columns.map((column) => column.cell(method)),
  );
}
