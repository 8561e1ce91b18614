// Puts one sample, wait or pause into words: its length, its stack, and who held its lock.

import { abridge, element, nameParts } from "./dom.js";
import { amountFormatter, formatDuration, formatMillis, formatMoment } from "./format.js";
import { BLOCKED, CLASS_KIND, isApplication, isNativeKind, RUNNING, STATES } from "./kinds.js";
import { PINNED } from "./rows.js";
import { colourChip, figureTable } from "./tooltip.js";

/** @typedef {import("./rows.js").Rows} Rows */
/** @typedef {import("./session.js").Session} Session */
/** @typedef {import("./recording.js").Recording} Recording */

/**
 * An event that tells no states implies one.
 * @param {Rows} rows
 * @param {number} row
 */
export function stateOf(rows, row) {
  return rows.event.name === "lock" ? BLOCKED : rows.state[row] || RUNNING;
}

/**
 * Of some rows in order of time, the one that is nearest to a moment, within a distance; or -1.
 * @param {Rows} rows
 * @param {Iterable<number>} candidates
 * @param {number} time
 * @param {number} reach
 * @param {((row: number) => boolean) | null} keeps
 */
export function rowNear(rows, candidates, time, reach, keeps) {
  let [best, least] = [-1, reach];
  for (const row of candidates) {
    if (rows.time[row] > time + reach) break;
    const distance = Math.max(0, rows.time[row] - time, time - rows.endOf(row));
    // Of the rows that share a step, the heaviest speaks for it.
    const isLesser =
      distance === least && rows.isJoined(row) && rows.weight[row] < rows.weight[best];
    if (distance <= least && !isLesser && rows.isTimed(row) && (!keeps || keeps(row)))
      [best, least] = [row, distance];
  }
  return best;
}

/**
 * A wait's native frames are the same every time, so they give way to the Java frames. Deep calls
 * into the JDK give way to the application's method that made them.
 * @param {Recording} recording
 * @param {number} stack
 * @param {boolean} isWait
 * @param {number} most
 */
function stackList(recording, stack, isWait, most) {
  const all = recording.namesOf(stack).filter(({ kind }) => !isWait || kind !== CLASS_KIND);
  const java = all.filter(({ kind }) => !isNativeKind(kind));
  const frames = isWait && java.length > 0 ? java : all;
  const own = frames.findIndex(({ kind, name }) => isApplication(kind, name));
  const skipped = frames.length > most && own > 4 ? frames.splice(2, own - 3).length : 0;
  const items = frames.slice(0, most).map(({ name }) => element("li", "", ...nameParts(name)));
  if (skipped) items.splice(2, 0, element("li", "quiet", `${skipped} more`));
  if (frames.length > most) items.push(element("li", "quiet", `and ${frames.length - most} more`));
  return element("ol", "stack", ...items);
}

/**
 * The method nearest the leaf that is not the JDK's; empty if there is none.
 * @param {Recording} recording
 * @param {number} stack
 */
export function tellingMethod(recording, stack) {
  return recording.namesOf(stack).find(({ name, kind }) => isApplication(kind, name))?.name ?? "";
}

/**
 * Who held the lock for which a thread waited at a moment, and what it was doing.
 * @param {Recording} recording
 * @param {number} thread
 * @param {number} time
 * @param {import("./state.js").Period} wait
 */
function describeHolder(recording, thread, time, [start, end]) {
  const [locks, holders] = [recording.rowsOf("lock"), recording.rowsOf("holder")];
  const lock = locks ? rowNear(locks, locks.ofThread(thread), time, 0, null) : -1;
  const held = holders
    ? rowNear(
        holders,
        holders.peer.keys(),
        time,
        end - start,
        (row) =>
          holders.peer[row] === thread && holders.time[row] < end && holders.endOf(row) > start,
      )
    : -1;
  const holder = holders?.thread[held] || locks?.peer[lock];
  if (!holder) return [];
  const heading = element(
    "div",
    "part",
    "Held by ",
    element("b", "", abridge(recording.threads[holder].name)),
  );
  const [leaf] = locks && lock >= 0 ? recording.namesOf(locks.stack[lock]) : [];
  if (locks && leaf?.kind === CLASS_KIND) {
    const [from, to] = locks.wholeWait(lock);
    heading.append(
      element("span", "quiet", ` · ${abridge(leaf.name)}, awaited for ${formatMillis(to - from)}`),
    );
  }
  return holders && held >= 0
    ? [heading, stackList(recording, holders.stack[held], holders.state[held] > RUNNING, 7)]
    : [heading];
}

/**
 * The facts of a row, without its stack.
 * @param {Session} session
 * @param {Recording} recording
 * @param {Rows} rows
 * @param {number} row
 */
function factsOfRow(session, recording, rows, row) {
  const request = rows.request[row];
  const facts = [
    ["Thread", abridge(recording.threads[rows.thread[row]].key)],
    ["From", formatMoment(rows.wholeWait(row)[0])],
  ];
  if (request && session.requests.name[request])
    facts.push([
      "Request",
      `${abridge(session.requests.describe(request))}, ${formatDuration(session.requests.duration[request])}`,
    ]);
  if (request) facts.push(["Trace", recording.traceOf(request)]);
  if (rows.labels[row])
    facts.push([
      "Labels",
      abridge(
        recording
          .namesOf(rows.labels[row])
          .map(({ name }) => name)
          .reverse()
          .join(" "),
      ),
    ]);
  return figureTable(facts);
}

/**
 * @param {Session} session
 * @param {Recording} recording
 * @param {Rows} rows
 * @param {number} row
 * @param {number} time Where the pointer is.
 */
export function describeRow(session, recording, rows, row, time) {
  const state = stateOf(rows, row);
  const wait = rows.wholeWait(row);
  const amount = amountFormatter(rows.event.metadata)(rows.weight[row]);
  const isJoined = rows.isJoined(row);
  const length = isJoined
    ? `${amount} in all, within ${formatMillis(rows.duration[row])}`
    : rows.duration[row]
      ? `for ${formatMillis(wait[1] - wait[0])}`
      : `in a sample of ${amount}`;
  const pinned = rows.flags[row] & PINNED ? ", pinned" : "";
  const heading = rows.millisEach
    ? `${STATES[state].label} ${length}${pinned}`
    : `${rows.event.name}: ${isJoined ? length : `a sample of ${amount}`}`;
  const moment = Math.max(rows.time[row], Math.min(time, rows.endOf(row)));
  const holder = state === RUNNING ? [] : describeHolder(recording, rows.thread[row], moment, wait);
  return [
    element("div", "name", colourChip(`state-${STATES[state].id}`, heading)),
    factsOfRow(session, recording, rows, row),
    stackList(recording, rows.stack[row], state !== RUNNING, holder.length > 1 ? 7 : 14),
    ...holder,
  ];
}

/**
 * @param {Recording} recording
 * @param {Rows} pauses
 * @param {number} row
 */
export function describePause(recording, pauses, row) {
  const length = pauses.isJoined(row)
    ? `Pauses of ${formatDuration(pauses.weight[row])} in all`
    : `Pause of ${formatMillis(pauses.duration[row])}`;
  const cause = recording.namesOf(pauses.stack[row]).map(({ name }) => abridge(name));
  return [
    element("div", "name", colourChip("pause", length)),
    figureTable([
      ["From", formatMoment(pauses.time[row])],
      ["Cause", cause.reverse().join(" · ")],
    ]),
  ];
}
