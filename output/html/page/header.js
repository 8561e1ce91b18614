// Says what was profiled, and how complete the data is.

import { formatGrowth } from "./comparison.js";
import { abridge, button, byId, element } from "./dom.js";
import {
  amountFormatter,
  formatBytes,
  formatCount,
  formatDuration,
  formatPeriod,
  formatPlural,
  formatShare,
} from "./format.js";
import { MARKER_KIND } from "./kinds.js";
import { figureTable } from "./tooltip.js";

/** @typedef {import("./data.js").Metadata} Metadata */
/** @typedef {import("./session.js").Session} Session */

/**
 * One profile of the page, which has two in a comparison.
 * @typedef {object} Side
 * @property {string} label Empty if it is the only one.
 * @property {Metadata} metadata
 * @property {boolean} isCounted Whether every input counts its samples, as only the agent does.
 * @property {boolean} isSnapshot Whether its counts of samples are sums that its stacks are not.
 * @property {number} total As measured, not scaled.
 * @property {number} incomplete The share of stacks that have a marker.
 * @property {[string, number][]} reasons Each marker's share, largest first.
 */

const EVENT_TITLES = new Map([
  ["cpu", "CPU time"],
  ["wall", "Wall-clock time"],
  ["alloc", "Allocated memory"],
  ["live", "Live memory"],
  ["nativemem", "Allocated native memory"],
  ["nativelive", "Native memory not yet freed"],
  ["lock", "Lock contention"],
  ["holder", "Holders of contended locks"],
  ["pause", "Pauses"],
  ["page-faults", "Page faults"],
  ["context-switches", "Context switches"],
  ["cycles", "CPU cycles"],
  ["cache-misses", "Cache misses"],
]);

/**
 * A sum loses its unit when some of it came without metadata.
 * @param {Metadata} metadata
 */
function hasPlainCounts({ unit, event }) {
  return unit === "count" && ["", "cpu", "wall"].includes(event);
}

/**
 * @param {Session} session
 * @returns {Side[]}
 */
function sidesOf({ stacks, data, event, rows }) {
  /** @param {number} node */
  const isMarker = (node) => stacks.kind[node] === MARKER_KIND;
  const any = stacks.sumByKey(1, (node) => (isMarker(node) ? 0 : -1));
  const each = stacks.sumByKey(stacks.names.length, (node) =>
    isMarker(node) ? stacks.name[node] : -1,
  );
  /** @type {(label: string, metadata: Metadata, key: "total" | "totalBefore", scale: number) => Side} */
  const side = (label, metadata, key, scale) => {
    const whole = stacks[key][0];
    /** @type {[string, number][]} */
    const reasons = [];
    each[key].forEach((count, name) => {
      if (count > 0) reasons.push([stacks.names[name], count / whole]);
    });
    reasons.sort((a, b) => b[1] - a[1]);
    return {
      label,
      metadata,
      isSnapshot: Boolean(rows?.isSnapshot),
      isCounted: metadata.samples > 0 && !hasPlainCounts(metadata) && !event.hasUnknownHealth,
      total: whole / scale,
      incomplete: any[key][0] / (whole || 1),
      reasons,
    };
  };
  if (!data.before) return [side("", event.metadata, "total", 1)];
  return [
    side("Before", data.before.metadata, "totalBefore", data.beforeScale),
    side("After", event.metadata, "total", 1),
  ];
}

/**
 * Each way in which a profile falls short: its gist, what it means, and whether it could mislead.
 * @param {Side} side
 */
function shortcomings({ metadata, incomplete, reasons }) {
  const { samples, dropped, shortened, droppedWindows, threadsWithoutTimer, bias } = metadata;
  /** @type {{gist: string, detail: string, isGrave: boolean}[]} */
  const found = [];
  /** @type {(gist: string, detail: string, isGrave?: boolean) => void} */
  const add = (gist, detail, isGrave = true) => void found.push({ gist, detail, isGrave });
  if (bias) add(/safepoint/i.test(bias) ? "Biased towards safepoints" : "Biased back end", bias);
  if (incomplete > 0) {
    const parts = reasons
      .slice(0, 30)
      .map(([name, share]) => `${abridge(name)} ${formatShare(share, 1)}`);
    add(`${formatShare(incomplete, 1)} of stacks incomplete`, parts.join("\n"), incomplete >= 0.01);
  }
  if (dropped > 0) {
    const detail = `${formatShare(dropped, dropped + samples)} of the samples taken have no stack here. They count under [incomplete:dropped], unless their window was lost.`;
    add(`${formatPlural(dropped, "sample")} dropped`, detail, dropped >= samples / 100);
  }
  if (shortened > 0) {
    add(
      `${formatPlural(shortened, "stack")} shortened`,
      "They were cut to stay under the memory limit.",
    );
  }
  if (droppedWindows > 0) {
    add(`${formatPlural(droppedWindows, "window")} lost`, "The agent could not write them.");
  }
  for (const [key, text] of metadata.others)
    if (key.startsWith("notice.") && !(key === "notice.dropped" && dropped > 0))
      add(`Note: ${key.slice(7).replaceAll("_", " ")}`, text, false);
  if (threadsWithoutTimer > 0) {
    const detail = "They share one timer, so their samples divide less evenly.";
    add(`${formatPlural(threadsWithoutTimer, "thread")} without a timer`, detail, false);
  }
  return found;
}

/** @param {Metadata} metadata */
function describeSampling(metadata) {
  const { event, unit, interval } = metadata;
  if (!interval) return "";
  if (unit === "count" && !hasPlainCounts(metadata)) return `one in ${formatCount(interval)}`;
  if (event === "lock") return `${formatDuration(interval)} threshold`;
  return `every ${unit === "bytes" ? formatBytes(interval) : formatDuration(interval)}`;
}

/**
 * @param {Side} side
 * @returns {[string, string, boolean][]} Name, value, and whether it belongs in the header.
 */
function factsOf({ metadata, total, isSnapshot }) {
  const { start, end, duration, samples, pid, others } = metadata;
  /** @type {(number: number, format: (number: number) => string) => string} */
  const known = (number, format) => (number > 0 ? format(number) : "");
  /** @type {[string, string, boolean][]} */
  const facts = [
    ["Total", amountFormatter(metadata)(total), true],
    ["Samples", known(samples, formatCount), !isSnapshot],
    ["Sampling", describeSampling(metadata), true],
    ["Time", start && end ? formatPeriod(start / 1e6, end / 1e6) : "", true],
    ["Duration", known(duration, formatDuration), true],
    ["Event", metadata.event, false],
    ["Service", metadata.service, false],
    ["Host", metadata.host, true],
    ["PID", known(pid, String), true],
    ["JVM", metadata.jvm, true],
    ["Back end", metadata.backend, false],
    ["Profiles merged", known(metadata.merged, formatCount), false],
    ["Windows read from a journal", known(metadata.recovered, formatCount), false],
    ["Profiler's CPU time", known(metadata.profilerCpu, formatDuration), false],
    ["Profiler's memory", known(metadata.profilerMemory, formatBytes), false],
  ];
  for (const [key, value] of others.filter(([name]) => !name.startsWith("notice.")))
    facts.push([key.replace(/^tag\./, ""), value, key.startsWith("tag.")]);
  return facts.filter(([, value]) => value);
}

/** @param {Side} side */
function factLine(side) {
  const facts = factsOf(side)
    .filter(([, , isMain]) => isMain)
    .map(([name, value]) => element("span", "", element("span", "quiet", name), " ", value));
  return element("p", "", ...(side.label ? [element("b", "", side.label)] : []), ...facts);
}

/** @param {Session} session */
function comparisonLine({ data, stacks, comparison }) {
  if (!comparison || !data.before) return [];
  const [after, before] = [stacks.total[0], stacks.totalBefore[0]];
  const verdict = comparison.verdict(after, before);
  const growth = `${formatGrowth(after, before)}${verdict === "noise" ? ", within noise" : ""}`;
  const scale = `counts from before are multiplied by ${Number(data.beforeScale.toPrecision(4))}`;
  const method = data.normalisedFor ? `Normalised for ${data.normalisedFor}: ${scale}` : scale;
  const parts = [
    element("b", "", "Change"),
    element("span", verdict, growth),
    element("span", "quiet", method),
  ];
  return [element("p", "", ...parts)];
}

/** @param {Side} side */
function badgesOf(side) {
  const prefix = side.label ? `${side.label}: ` : "";
  const badges = shortcomings(side).map(({ gist, detail, isGrave }) => {
    const badge = button(isGrave ? "badge grave" : "badge", showDetails, prefix + gist);
    badge.title = detail;
    return badge;
  });
  if (side.total === 0) return badges;
  if (!side.isCounted)
    return [...badges, button("badge", showDetails, `${prefix}Completeness unknown`)];
  return badges.length > 0
    ? badges
    : [button("badge good", showDetails, `${prefix}All stacks whole, none dropped`)];
}

/** @param {Side} side */
function detailsOf(side) {
  const facts = factsOf(side).map(([name, value]) => [name, value]);
  const gaps = shortcomings(side).map(({ gist, detail }) => [gist, detail]);
  if (!side.isCounted)
    gaps.push(["Completeness", "Some input does not say whether samples were dropped."]);
  return [...(side.label ? [element("h3", "", side.label)] : []), figureTable([...gaps, ...facts])];
}

export function showDetails() {
  /** @type {HTMLDialogElement} */ (byId("details")).showModal();
}

/** @param {Session} session */
function recordingNotes({ recording, rows }) {
  const notes = [];
  if (recording?.step) {
    const pools = recording.data.hasPools ? ", and so are the threads of a pool" : "";
    notes.push(
      `Too many samples to keep each: stacks are joined into steps of ${formatDuration(recording.step * 1e6)}${pools}. Whole steps are exact. Only the slowest requests keep their traces. Use --from and --to for a finer page.`,
    );
  }
  if (rows?.isSnapshot && rows.windows.length > 1)
    notes.push("Each process's last snapshot counts, not the sum of its snapshots.");
  return notes;
}

/**
 * It describes the whole of an event, so the stacks must be counted whole.
 * @param {Session} session
 */
export function fillHeader(session) {
  const { data } = session;
  const { event, service } = session.event.metadata;
  const subject = EVENT_TITLES.get(event) ?? (event || "Profile");
  const ownTitle = [data.before ? `${subject}, before and after` : subject, service]
    .filter(Boolean)
    .join(" · ");
  document.title = data.title || ownTitle;
  byId("title").textContent = data.title || ownTitle;

  const sides = sidesOf(session);
  const notes = [
    ...(data.title && event ? [ownTitle] : []),
    ...data.notes,
    ...recordingNotes(session),
  ];
  byId("health").replaceChildren(...sides.flatMap(badgesOf));
  byId("facts").replaceChildren(
    ...sides.map(factLine),
    ...comparisonLine(session),
    ...notes.map((note) => element("p", "note", note)),
  );
  byId("detail-tables").replaceChildren(
    ...sides.flatMap(detailsOf),
    element("p", "quiet", `Written by ${data.writer}.`),
  );
}
