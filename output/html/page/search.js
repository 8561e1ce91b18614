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
 * A name also matches if it holds the text as it is, so that a pasted `Outer$Inner` finds itself.
 * The worker gets this function's source, so it can use nothing else from the page.
 * @param {string[]} names
 * @param {string} text
 * @param {boolean} isPlain
 * @returns {Found}
 */
function matchNames(names, text, isPlain) {
  const flags = /[A-Z]/.test(text.replace(/\\./g, "")) ? "" : "i";
  const plain = new RegExp(text.replace(/[^\w\s]/g, "\\$&"), flags);
  let [pattern, problem] = [plain, ""];
  try {
    if (isPlain) problem = "too slow as a regular expression";
    else pattern = new RegExp(text, flags);
    pattern.test("");
  } catch {
    [pattern, problem] = [plain, "not a regular expression"];
  }
  const matches = Uint8Array.from(names, (name) => Number(pattern.test(name) || plain.test(name)));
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
    this.wanted = text.slice(0, 4000);
    if (this.running && performance.now() - this.startedAt > OVERTAKE_AFTER_MS) {
      this.stopWorker();
      this.running = "";
    }
    if (!this.running && text) this.start();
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

/** What a search found among the stacks that count now. */
export class Matches {
  /**
   * @param {import("./stacks.js").Stacks} stacks
   * @param {Found} found
   */
  constructor(stacks, found) {
    this.stacks = stacks;
    this.found = found;
    this.names = found.names;
    const { name, total, totalBefore } = stacks;
    /** Each stack with a match passes through just one of these. */
    this.nodes = stacks.outermost((node) => this.names[name[node]] === 1);
    this.total = this.nodes.reduce((sum, node) => sum + total[node], 0);
    this.totalBefore = this.nodes.reduce((sum, node) => sum + totalBefore[node], 0);
    /** @type {Uint8Array | null} */
    this.matchedMethods = null;
    this.visited = -1;
  }

  /** 1 for each method that matches. */
  get methods() {
    if (!this.matchedMethods) {
      const { names, ofName } = this.stacks.methods;
      const matched = new Uint8Array(names.length);
      ofName.forEach((method, name) => {
        matched[method] |= this.names[name];
      });
      this.matchedMethods = matched;
    }
    return this.matchedMethods;
  }

  /**
   * The node of the next or the previous match, largest first.
   * @param {1 | -1} direction
   */
  step(direction) {
    const { nodes } = this;
    const { total, totalBefore } = this.stacks;
    if (nodes.length === 0) return undefined;
    if (this.visited < 0) {
      nodes.sort((a, b) => total[b] + totalBefore[b] - total[a] - totalBefore[a]);
      this.visited = direction > 0 ? -1 : 0;
    }
    this.visited = (this.visited + direction + nodes.length) % nodes.length;
    return nodes[this.visited];
  }
}
