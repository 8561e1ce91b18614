// Finds the names that match a search. This runs in a worker, because a regular expression can
// take for ever, and only a worker can be stopped.

const SEARCH_PATIENCE_MS = 5000;
/** A new search waits for the one before it, unless that has already taken this long. */
const OVERTAKE_AFTER_MS = 500;

/**
 * @typedef {object} Found
 * @property {Uint8Array} names 1 for each name that matches.
 * @property {string} problem Why the search was not used as a regular expression, if it was not.
 */

/**
 * A frame's whole name means that frame. Otherwise a name matches as a pattern, or if it holds the
 * text as it is, so that a pasted `Outer$Inner` finds itself: with or without its line and tier,
 * and with dots or slashes.
 * The worker gets this function's source, so it can use nothing else from the page.
 * @param {string[]} names
 * @param {string} text
 * @param {boolean} isPlain
 * @returns {Found}
 */
function matchNames(names, text, isPlain) {
  const bare = names.map((name) => name.replace(/(:\d+)?(_\[[jik01]\])?$/, ""));
  /** @param {string} name */
  const dotted = (name) => name.replaceAll("/", ".");
  const wanted = dotted(text);
  /** @param {string} name */
  const isSame = (name) => name.length === text.length && dotted(name) === wanted;
  const same = Uint8Array.from(names, (name, id) => Number(isSame(name) || isSame(bare[id])));
  if (same.includes(1)) return { names: same, problem: "" };

  const flags = /[A-Z]/.test(text.replace(/\\./g, "")) ? "" : "i";
  const plain = new RegExp(wanted.replace(/[^\w\s]/g, "\\$&").replaceAll("\\.", "[./]"), flags);
  // A state or a label that this profile lacks is no class of characters.
  const isBracketed = /^\[[^\]]*([a-z_]{4}|=)[^\]]*\]$/i.test(text);
  let [pattern, problem] = [plain, ""];
  try {
    if (isPlain) problem = "too slow as a regular expression";
    else if (!isBracketed) pattern = new RegExp(text, flags);
    pattern.test("");
  } catch {
    [pattern, problem] = [plain, "not a regular expression"];
  }
  const matches = Uint8Array.from(names, (name, id) => {
    const forms = new Set([name, bare[id], dotted(bare[id])]);
    return Number(plain.test(name) || [...forms].some((form) => pattern.test(form)));
  });
  return { names: matches, problem };
}

export class Searcher {
  /**
   * @param {string[]} names
   * @param {(found: Found) => void} onFound
   */
  constructor(names, onFound) {
    this.names = names;
    this.onFound = onFound;
    /** @type {Worker | null} */
    this.worker = null;
    this.workerUrl = URL.createObjectURL(
      new Blob([
        `let names;
         onmessage = ({ data }) => {
           if (Array.isArray(data)) names = data;
           else postMessage((${matchNames})(names, data, false));
         };`,
      ]),
    );
    /** The latest search, and the one that the worker is busy with. Empty for none. */
    this.wanted = "";
    this.running = "";
    this.startedAt = 0;
    this.timer = 0;
  }

  /** @param {string} text Empty to abandon the search. */
  find(text) {
    this.wanted = text.trim().slice(0, 4000);
    if (this.running && performance.now() - this.startedAt > OVERTAKE_AFTER_MS) {
      this.stopWorker();
      this.running = "";
    }
    if (!this.running && this.wanted) this.start();
  }

  start() {
    this.running = this.wanted;
    this.startedAt = performance.now();
    this.timer = window.setTimeout(() => this.finishHere(true), SEARCH_PATIENCE_MS);
    try {
      this.worker ??= this.createWorker();
      this.worker.postMessage(this.running);
    } catch {
      this.finishHere(false);
    }
  }

  createWorker() {
    const worker = new Worker(this.workerUrl);
    worker.onmessage = ({ data }) => this.finish(data);
    worker.onerror = () => this.finishHere(false);
    worker.postMessage(this.names);
    return worker;
  }

  close() {
    this.stopWorker();
    URL.revokeObjectURL(this.workerUrl);
  }

  stopWorker() {
    window.clearTimeout(this.timer);
    this.worker?.terminate();
    this.worker = null;
  }

  /**
   * For when the worker is stuck, or the page may not have one.
   * @param {boolean} isStuck
   */
  finishHere(isStuck) {
    this.stopWorker();
    this.finish(matchNames(this.names, this.running, isStuck));
  }

  /** @param {Found} found */
  finish(found) {
    window.clearTimeout(this.timer);
    const isCurrent = this.running === this.wanted;
    this.running = "";
    if (isCurrent) this.onFound(found);
    else this.find(this.wanted);
  }
}
