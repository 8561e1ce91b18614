// The kinds of frame.

/** In the order of `enum profile_kind`, followed by those that only the page tells apart. */
export const KINDS = [
  { id: "root", label: "Other" },
  { id: "java", label: "Java" },
  { id: "interpreted", label: "Interpreted" },
  { id: "c1", label: "C1-compiled" },
  { id: "compiled", label: "Compiled" },
  { id: "inlined", label: "Inlined" },
  { id: "stub", label: "JVM stub" },
  { id: "native", label: "Native" },
  { id: "cpp", label: "C++" },
  { id: "kernel", label: "Kernel" },
  { id: "thread", label: "Thread" },
  { id: "label", label: "Label" },
  { id: "marker", label: "Missing frames" },
  { id: "state", label: "State" },
  { id: "class", label: "Class" },
  { id: "jdk", label: "Java library" },
];

/** @param {string} id */
export function kindNamed(id) {
  return KINDS.findIndex((kind) => kind.id === id);
}

export const STATE_KIND = kindNamed("state");
export const CLASS_KIND = kindNamed("class");
export const MARKER_KIND = kindNamed("marker");

/**
 * @param {number} kind
 * @param {string} event
 */
export function labelOfKind(kind, event) {
  return event === "pause" && kind !== MARKER_KIND ? "Cause" : KINDS[kind].label;
}

/** In the order of `enum thread_state`. `id` is the word in a state's frame, and names its colour. */
export const STATES = [
  { id: "", label: "Sampled" },
  { id: "running", label: "Running" },
  { id: "in_system_call", label: "In a system call" },
  { id: "blocked", label: "Blocked on a lock" },
  { id: "sleeping", label: "Sleeping" },
  { id: "waiting", label: "Waiting" },
  { id: "parked", label: "Parked" },
  { id: "paused", label: "Held by a pause" },
  { id: "waiting_for_cpu", label: "Waiting for a CPU" },
];
export const [RUNNING, BLOCKED, RUNNABLE] = [1, 3, 8];

const JAVA_KIND = kindNamed("java");
const JAVA_KINDS = ["java", "interpreted", "c1", "compiled", "inlined"].map(kindNamed);
const LIBRARY_PACKAGES = /^(javax?|jdk|sun)[/.]/;
const LIBRARY_KIND = kindNamed("jdk");

/**
 * Where tiers are unknown, colour is free to set the JDK's code apart from the application's.
 * @param {number} kind
 * @param {string} name
 */
export function refineKind(kind, name) {
  return kind === JAVA_KIND && LIBRARY_PACKAGES.test(name) ? LIBRARY_KIND : kind;
}

/**
 * A frame's name without the line and the tier that options add to it.
 * @param {string} name
 */
export function methodOfFrame(name) {
  return name.replace(/(:\d+)?(_\[[jik01]\])?$/, "") || name;
}

/** @param {string} name */
export function withoutTier(name) {
  return name.replace(/_\[[jik01]\]$/, "") || name;
}

/**
 * `java/util/HashMap.get` becomes `HashMap.get`.
 * @param {string} label
 */
export function withoutPackage(label) {
  return label.replace(/^([\w$]+\/)+(?=[^/]+$|[^/]*\()|^([a-z_][\w]*\.)+(?=[A-Z])/, "");
}

/**
 * @param {number} kind
 * @param {string} name
 */
export function isApplication(kind, name) {
  return JAVA_KINDS.includes(kind) && !LIBRARY_PACKAGES.test(name);
}

const NATIVE_KINDS = ["native", "cpp", "kernel"].map(kindNamed);

/** @param {number} kind */
export function isNativeKind(kind) {
  return NATIVE_KINDS.includes(kind);
}
