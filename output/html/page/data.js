// The data that html.c writes into the page.

/**
 * Times are nanoseconds. Zero and empty mean unknown.
 * @typedef {object} Metadata
 * @property {string} event
 * @property {"count" | "intervals" | "nanoseconds" | "bytes"} unit
 * @property {number} interval
 * @property {number} start
 * @property {number} end
 * @property {number} duration
 * @property {string} host
 * @property {number} pid
 * @property {string} service
 * @property {string} jvm
 * @property {string} backend
 * @property {string} bias
 * @property {number} samples
 * @property {number} dropped
 * @property {number} shortened
 * @property {number} droppedWindows
 * @property {number} recovered
 * @property {number} merged
 * @property {number} profilerCpu
 * @property {number} profilerMemory
 * @property {number} threadsWithoutTimer
 * @property {[string, string][]} others Tags, as "tag.KEY", and keys of later versions.
 */

/**
 * One or more windows. Times are milliseconds since 1970.
 * @typedef {object} Step
 * @property {number} start
 * @property {number} end
 * @property {number} windows
 * @property {number} total
 * @property {string} counts Packed pairs: the distance from the previous node, and a count.
 */

/**
 * @typedef {object} Profile
 * @property {Metadata} metadata
 * @property {number} countPerSample
 * @property {string[]} names
 * @property {string} nodes Packed, from node 1: distance back to the parent, name, kind, count.
 * @property {Step[]} [steps] In order of their start.
 */

/**
 * @typedef {object} PageData
 * @property {string} title
 * @property {string} writer
 * @property {string[]} notes
 * @property {Profile} profile
 * @property {Profile} [before]
 * @property {number} beforeScale
 * @property {string} normalisedFor
 */

const DIGITS = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz-_";
const DIGIT_BASE = 32;
const DIGIT_VALUES = Int8Array.from({ length: 128 }, (_, code) =>
  DIGITS.indexOf(String.fromCharCode(code)),
);

/** Reads the packed numbers of encoding.c. */
export class Unpacker {
  /** @param {string} text */
  constructor(text) {
    this.text = text;
    this.position = 0;
  }

  hasMore() {
    return this.position < this.text.length;
  }

  next() {
    let number = 0;
    for (let weight = 1; ; weight *= DIGIT_BASE) {
      const digit = DIGIT_VALUES[this.text.charCodeAt(this.position++)];
      if (!(digit >= DIGIT_BASE)) return number + digit * weight;
      number += (digit - DIGIT_BASE) * weight;
    }
  }
}

/**
 * @param {Step} step
 * @param {(node: number, count: number) => void} visit
 */
export function forEachCount(step, visit) {
  const numbers = new Unpacker(step.counts);
  for (let node = 0; numbers.hasMore(); ) {
    node += numbers.next();
    visit(node, numbers.next());
  }
}
