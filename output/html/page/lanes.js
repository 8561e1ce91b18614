// Which tracks there are, and how much of each pixel of one was spent in each state.

import { Bins } from "./axis.js";
import { RUNNING, STATES } from "./kinds.js";
import { stateOf } from "./waits.js";

/** @typedef {import("./rows.js").Rows} Rows */
/** @typedef {{rows: Rows, keeps: import("./chart.js").RowTest}} Source */

/**
 * @typedef {object} Lane
 * @property {string} label
 * @property {number[]} threads Several for a pool's own lane.
 * @property {string} pool Empty unless it is a pool's own lane.
 * @property {boolean} isOpen
 * @property {boolean} isInPool
 * @property {Bins[]} [levels] By state: the threads in it at each pixel, or the amount there if
 * the event does not count time.
 */

/** A pool of more threads starts folded. */
const MOST_UNFOLDED = 16;
const NAME_ORDER = new Intl.Collator("en", { numeric: true });

/**
 * The threads that have rows, by pool. The pools that ran most come first, whatever the range, so
 * that zooming does not move them.
 * @param {import("./recording.js").Recording} recording
 * @param {Source[]} sources
 */
export function findPools({ threads }, sources) {
  const activity = new Float64Array(threads.length);
  for (const { rows, keeps } of sources) {
    for (let row = 0; row < rows.count; row++) {
      if (!rows.isTimed(row) || (keeps && !keeps(row))) continue;
      const isRunning = stateOf(rows, row) === RUNNING;
      activity[rows.thread[row]] += 1e-3 + (isRunning ? rows.weight[row] * rows.millisEach : 0);
    }
  }
  /** @type {Map<string, {name: string, threads: number[], activity: number}>} */
  const pools = new Map();
  threads.forEach(({ pool: name }, thread) => {
    if (thread === 0 || activity[thread] === 0) return;
    const pool = pools.get(name) ?? { name, threads: /** @type {number[]} */ ([]), activity: 0 };
    pool.threads.push(thread);
    pool.activity += activity[thread];
    pools.set(name, pool);
  });
  return [...pools.values()].sort((a, b) => b.activity - a.activity);
}

/**
 * @param {import("./recording.js").Recording} recording
 * @param {ReturnType<typeof findPools>} pools
 * @param {string[]} toggled The pools that are not as they start.
 * @returns {Lane[]}
 */
export function makeLanes({ threads: all }, pools, toggled) {
  return pools.flatMap(({ name, threads }) => {
    const isInPool = threads.length > 1;
    const isOpen = !isInPool || threads.length <= MOST_UNFOLDED !== toggled.includes(name);
    const members = isOpen
      ? threads.sort((a, b) => NAME_ORDER.compare(all[a].key, all[b].key))
      : [];
    const lanes = members.map((id) => ({
      label: all[id].name,
      threads: [id],
      pool: "",
      isOpen,
      isInPool,
    }));
    return isInPool
      ? [{ label: name, threads, pool: name, isOpen, isInPool: false }, ...lanes]
      : lanes;
  });
}

/**
 * @param {number[]} threads
 * @param {Source[]} sources
 * @param {import("./axis.js").Axis} axis
 */
export function measureStates(threads, sources, { period: [from, to], grain, width }) {
  const levels = STATES.map(() => new Bins(from, grain, width));
  for (const { rows, keeps } of sources) {
    for (const thread of threads) {
      const own = rows.ofThread(thread);
      for (let at = 0; at < own.length && rows.time[own[at]] < to; at++) {
        const row = own[at];
        const length = rows.endOf(row) - rows.time[row];
        if (rows.time[row] + length < from || !rows.isTimed(row) || (keeps && !keeps(row)))
          continue;
        const spent = rows.isJoined(row) || !length ? rows.weight[row] * rows.millisEach : length;
        const level = rows.millisEach ? spent / grain : rows.weight[row];
        levels[stateOf(rows, row)]?.add(rows.time[row], length, level);
      }
    }
  }
  return levels;
}
