// The data that html.c and recording_data.c write into the page.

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
 * @typedef {object} EventData
 * @property {string} name
 * @property {Metadata} metadata
 * @property {number} traits
 * @property {number} countPerSample
 * @property {number} hasUnknownHealth Whether some input does not count its samples.
 * @property {number} rowCount
 * @property {string} rows Packed, in order of time; see rows.js.
 */

/** @typedef {{count: number, from: number, to: number}} Group Of requests, by nanoseconds. */

/**
 * What `sampler why` says of the requests of one name.
 * @typedef {object} Answer
 * @property {string} name
 * @property {string} summary
 * @property {Group} slow
 * @property {Group} typical
 * @property {{extra: number, text: string, evidence: string, trace: string}[]} causes
 */

/**
 * Times are microseconds. The strings hold packed records, which recording.js reads.
 * @typedef {object} RecordingData
 * @property {number} start
 * @property {number} step Shorter rows were joined; 0 if none were.
 * @property {number} levelStep The finer step of the totals that go with joined rows.
 * @property {number} hasPools Whether the threads of a pool were joined too.
 * @property {{threads: number, lines: number, tiers: number, native: number}} spelling
 * @property {string} opening The event to show first.
 * @property {EventData[]} events
 * @property {string[]} texts
 * @property {string} frames
 * @property {string} nodes
 * @property {[name: string, id: number, isVirtual: number][]} threads
 * @property {string} requests
 * @property {string} traces 32 hexadecimal digits for each request.
 * @property {string} durations
 * @property {Answer[]} answers
 * @property {string} windows
 * @property {string} readings
 */

/**
 * @typedef {object} Profile
 * @property {Metadata} metadata
 * @property {number} countPerSample
 * @property {string[]} names
 * @property {string} nodes Packed, from node 1: distance back to the parent, name, kind, count.
 */

/**
 * @typedef {object} PageData
 * @property {string} title
 * @property {string} writer
 * @property {string[]} notes
 * @property {RecordingData} [recording] A page has either this or a profile.
 * @property {Profile} [profile]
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
 * Reads records of a fixed number of fields into a column for each.
 * @param {string} text
 * @param {number} fieldCount
 * @param {number} first The index of the first record; those before it are zeros.
 */
export function unpackColumns(text, fieldCount, first = 0) {
  /** @type {number[][]} */
  const columns = Array.from({ length: fieldCount }, () => new Array(first).fill(0));
  for (const numbers = new Unpacker(text); numbers.hasMore(); ) {
    for (let field = 0; field < fieldCount; field++) columns[field].push(numbers.next());
  }
  return columns;
}
