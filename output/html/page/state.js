// What the reader has chosen, and its spelling in the address.

/** @typedef {[number, number]} Period Milliseconds since 1970. */

/**
 * @typedef {object} State
 * @property {string} view flame, icicle, table, method, threads, order or requests.
 * @property {string} event Empty for the one that suits the view.
 * @property {string} threads This and the next three are on, off, or empty for as recorded.
 * @property {string} lines
 * @property {string} native
 * @property {string} labels
 * @property {string} chart What is above the graph: heat or totals.
 * @property {string} thread The only one that counts, by its key.
 * @property {string} trace The only one that counts.
 * @property {string} request The name that the requests view is about.
 * @property {string} toggled The pools that are folded or unfolded, a line for each.
 * @property {boolean} reversed
 * @property {number[]} zoom A path of boxes; in the method view, among the callees.
 * @property {number[]} callers A path of boxes among the method's callers.
 * @property {string} method
 * @property {string} search
 * @property {string} sort A column of the table; empty for the default.
 * @property {boolean} ascending
 * @property {Period | null} range The time that counts.
 * @property {Period | null} baseline The time to compare it with.
 * @property {Period | null} span What the timeline is magnified to.
 * @property {string} width In a comparison, the side that gives the widths: both, before or after.
 * @property {string} theme auto, light or dark.
 */

/** @param {string | null} text */
function parsePath(text) {
  if (!text) return [];
  return text.split(".").map((key) => (/^[0-9a-z]+$/.test(key) ? Number.parseInt(key, 36) : -1));
}

/**
 * @param {string | null} text
 * @returns {Period | null}
 */
function parsePeriod(text) {
  const [start, end] = (text ?? "").split("/").map((time) => Date.parse(time));
  return start < end ? [start, end] : null;
}

/**
 * Whatever makes no sense takes its default.
 * @param {string} hash
 * @returns {State}
 */
export function parseState(hash) {
  const fields = new URLSearchParams(hash.replace(/^#/, ""));
  /** @type {(key: string, choices: string[]) => string} */
  const oneOf = (key, choices) =>
    choices.find((choice) => choice === fields.get(key)) ?? choices[0];
  return {
    view: oneOf("view", ["flame", "icicle", "table", "method", "threads", "order", "requests"]),
    event: fields.get("event") ?? "",
    threads: oneOf("threads", ["", "on", "off"]),
    lines: oneOf("lines", ["", "on", "off"]),
    native: oneOf("native", ["", "on", "off"]),
    labels: oneOf("labels", ["", "on", "off"]),
    chart: oneOf("chart", ["heat", "totals"]),
    thread: fields.get("thread") ?? "",
    trace: fields.get("trace") ?? "",
    request: fields.get("request") ?? "",
    toggled: fields.get("toggled") ?? "",
    reversed: fields.get("reversed") === "true",
    method: fields.get("method") ?? "",
    search: fields.get("search") ?? "",
    sort: fields.get("sort") ?? "",
    ascending: fields.get("ascending") === "true",
    range: parsePeriod(fields.get("range")),
    baseline: parsePeriod(fields.get("baseline")),
    span: parsePeriod(fields.get("span")),
    width: oneOf("width", ["both", "before", "after"]),
    theme: oneOf("theme", ["auto", "light", "dark"]),
    zoom: parsePath(fields.get("zoom")),
    callers: parsePath(fields.get("callers")),
  };
}

/** @param {State} state */
function spellFields(state) {
  /** @param {number[]} keys */
  const path = (keys) => keys.map((key) => key.toString(36)).join(".");
  /** @param {Period | null} times */
  const period = (times) => (times ?? []).map((time) => new Date(time).toISOString()).join("/");
  const { zoom, callers, range, baseline, span } = state;
  return Object.entries({
    ...state,
    zoom: path(zoom),
    callers: path(callers),
    range: period(range),
    baseline: period(baseline),
    span: period(span),
  });
}

/**
 * Leaves out defaults.
 * @param {State} state
 */
export function formatState(state) {
  const defaults = Object.fromEntries(spellFields(parseState("")));
  const fields = spellFields(state)
    .filter(([key, value]) => value !== defaults[key])
    .map(([key, value]) => [key, String(value)]);
  return `#${new URLSearchParams(fields)}`.replaceAll("%3A", ":").replaceAll("%2F", "/");
}
