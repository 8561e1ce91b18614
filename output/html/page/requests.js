// A recording's requests: how long those of each name took, and which are slow and which typical.
// Durations are nanoseconds.

import { unpackColumns } from "./data.js";

/** @typedef {import("./data.js").Group} Group */
/** @typedef {{from: number, to: number, count: number, total: number}} Bucket */
/** @typedef {Map<number, {count: number, total: number}>} Sums By the start of a bucket. */

/**
 * The bounds of a duration's bucket, as in sample_log.c.
 * @param {number} duration
 */
function bucketAround(duration) {
  const width = 2 ** Math.max(0, Math.floor(Math.log2(duration || 1)) - 5);
  const from = Math.floor(duration / width) * width;
  return { from, to: from + width };
}

/** The requests of one name. */
export class Distribution {
  /**
   * @param {string} name
   * @param {Sums} counts
   * @param {import("./data.js").Answer | undefined} answer
   */
  constructor(name, counts, answer) {
    this.name = name;
    this.answer = answer;
    /** @type {Bucket[]} Shortest first. */
    this.buckets = [...counts]
      .sort((a, b) => a[0] - b[0])
      .map(([from, sums]) => ({ ...bucketAround(from), ...sums }));
    this.count = this.buckets.reduce((sum, { count }) => sum + count, 0);
    const slowFrom = Math.max(this.bucketAt(0.99).from, this.bucketAt(0.5).to);
    this.slow = answer?.slow ?? this.group(slowFrom, Infinity);
    this.typical =
      answer?.typical ??
      this.group(this.bucketAt(0.25).from, Math.min(this.bucketAt(0.75).to, slowFrom));
  }

  /**
   * The bucket of the first request that is longer than a share of them.
   * @param {number} share
   */
  bucketAt(share) {
    let left = Math.floor(share * this.count);
    for (const bucket of this.buckets) {
      left -= bucket.count;
      if (left < 0) return bucket;
    }
    return this.buckets[this.buckets.length - 1];
  }

  /**
   * As `sampler spans` has it: the mean of the bucket that completes a share of the requests.
   * @param {number} share
   */
  percentile(share) {
    const { total, count } = this.bucketAt(
      (Math.ceil(share * this.count - 1e-6) - 0.5) / this.count,
    );
    return total / count;
  }

  /**
   * @param {number} from
   * @param {number} to
   * @returns {Group}
   */
  group(from, to) {
    const inside = this.buckets.filter((bucket) => from <= bucket.from && bucket.from < to);
    return { from, to, count: inside.reduce((sum, { count }) => sum + count, 0) };
  }
}

export class Requests {
  /** @param {import("./recording.js").Recording} recording */
  constructor(recording) {
    const { data, texts } = recording;
    const [name, after, before, duration] = unpackColumns(data.requests, 4, 1);
    this.recording = recording;
    /** By id. A request that has not ended has the name 0. */
    this.name = name;
    this.start = after.map((micros, id) => (data.start + micros - before[id]) / 1000);
    this.duration = duration;
    const end = recording.windows.reduce((latest, window) => Math.max(latest, window.end), 0);
    /** By id. A window also names the old requests that left it live objects or late work. */
    this.isWithin = this.start.map(
      (start, id) => start < end && start + duration[id] / 1e6 >= data.start / 1000,
    );

    /** @type {Map<number, Sums>} */
    const counts = new Map();
    /** @type {(text: number, from: number, count: number, mean: number) => void} */
    const add = (text, from, count, mean) => {
      const buckets = counts.get(text) ?? new Map();
      const old = buckets.get(from) ?? { count: 0, total: 0 };
      buckets.set(from, { count: old.count + count, total: old.total + count * mean });
      counts.set(text, buckets);
    };
    const [names, starts, amounts, means] = unpackColumns(data.durations, 4);
    for (const [at, text] of names.entries()) add(text, starts[at], amounts[at], means[at]);
    const counted = new Set(names);
    for (const [id, text] of name.entries())
      if (text && this.isWithin[id] && !counted.has(text))
        add(text, bucketAround(duration[id]).from, 1, duration[id]);

    const answers = new Map(data.answers.map((answer, rank) => [answer.name, { answer, rank }]));
    /** @param {Distribution} each */
    const rank = (each) => answers.get(each.name)?.rank ?? answers.size;
    /** In the order of `sampler why`, and then the most frequent first. */
    this.distributions = [...counts]
      .map(
        ([text, buckets]) =>
          new Distribution(texts[text], buckets, answers.get(texts[text])?.answer),
      )
      .sort((a, b) => rank(a) - rank(b) || b.count - a.count);
  }

  /**
   * 1 for each request of a name that is in a group.
   * @param {string} name
   * @param {{from: number, to: number}} group
   */
  members(name, { from, to }) {
    const text = this.recording.texts.indexOf(name);
    return Uint8Array.from(this.duration, (duration, id) =>
      Number(
        id > 0 && this.isWithin[id] && this.name[id] === text && from <= duration && duration < to,
      ),
    );
  }

  /**
   * The longest requests of a name, up to a duration, that still have their trace.
   * @param {string} name
   * @param {number} to
   * @param {number} most
   */
  longest(name, to, most) {
    const members = this.members(name, { from: 0, to });
    const ids = [...members.keys()]
      .filter((id) => members[id])
      .sort((a, b) => this.duration[b] - this.duration[a]);
    const found = [];
    for (const id of ids) if (found.length < most && this.recording.traceOf(id)) found.push(id);
    return found;
  }

  /** @param {number} id */
  describe(id) {
    return this.recording.texts[this.name[id]];
  }
}
