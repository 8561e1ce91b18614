// What the reader has chosen, and its spelling in the address.

/** @typedef {[number, number]} Period Milliseconds since 1970. */

/**
 * @typedef {object} State
 * @property {string} view flame, icicle, table or method.
 * @property {boolean} reversed
 * @property {number[]} zoom A path of boxes; in the method view, among the callees.
 * @property {number[]} callers A path of boxes among the method's callers.
 * @property {string} method
 * @property {string} search
 * @property {string} sort A column of the table; empty for the default.
 * @property {boolean} ascending
 * @property {Period | null} range The windows that count.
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
    view: oneOf("view", ["flame", "icicle", "table", "method"]),
    reversed: fields.get("reversed") === "true",
    method: fields.get("method") ?? "",
    search: fields.get("search") ?? "",
    sort: fields.get("sort") ?? "",
    ascending: fields.get("ascending") === "true",
    range: parsePeriod(fields.get("range")),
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
  const { zoom, callers, range, span } = state;
  return Object.entries({
    ...state,
    zoom: path(zoom),
    callers: path(callers),
    range: period(range),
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
