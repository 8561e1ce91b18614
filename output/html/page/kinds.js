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
function kindNamed(id) {
  return KINDS.findIndex((kind) => kind.id === id);
}

export const MARKER_KIND = kindNamed("marker");
const JAVA_KIND = kindNamed("java");
const LIBRARY_KIND = kindNamed("jdk");

/**
 * Where tiers are unknown, colour is free to set the JDK's code apart from the application's.
 * @param {number} kind
 * @param {string} name
 */
export function refineKind(kind, name) {
  return kind === JAVA_KIND && /^(javax?|jdk|sun)[/.]/.test(name) ? LIBRARY_KIND : kind;
}

/**
 * A frame's name without the line and the tier that options add to it.
 * @param {string} name
 */
export function methodOfFrame(name) {
  return name.replace(/(:\d+)?(_\[[jik01]\])?$/, "") || name;
}
