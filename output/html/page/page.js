// Puts the parts of the page together, and shows those that the state calls for.

import { abridge, byId, copyText, element } from "./dom.js";
import { Graph } from "./graph.js";
import { fillHeader, showDetails } from "./header.js";
import { showLegend } from "./legend.js";
import { showNeighbours } from "./neighbours.js";
import { Session } from "./session.js";
import { MethodTable } from "./table.js";
import { Timeline } from "./timeline.js";
import { Toolbar } from "./toolbar.js";
import { hideTooltip, summarise } from "./tooltip.js";

export class Page {
  /** @param {import("./data.js").PageData} data */
  constructor(data) {
    const session = new Session(data, () => this.render());
    this.session = session;
    /** @param {Graph} graph */
    const onCursorMove = (graph) => {
      if (graph !== this.graph) this.methodGraph = graph;
      this.showStatus();
    };
    this.graph = new Graph(byId("graph"), session, "zoom", onCursorMove);
    this.callers = new Graph(byId("callers"), session, "callers", onCursorMove);
    this.callees = new Graph(byId("callees"), session, "zoom", onCursorMove);
    /** Of the method view's two graphs, the one last used. */
    this.methodGraph = this.callees;
    this.table = new MethodTable(session);
    this.toolbar = new Toolbar(session, (view) => this.openView(view));
    this.timeline = session.steps.length > 1 ? new Timeline(session) : null;
    fillHeader(session);
    byId("show-details").addEventListener("click", showDetails);
    byId("show-help").addEventListener("click", () => this.showHelp());
    byId("open-method").addEventListener("click", () => this.openView("method"));
    byId("copy").addEventListener("click", () => this.copyName());
    byId("reset-zoom").addEventListener("click", () => session.go({ zoom: [], callers: [] }));
  }

  /** The id of the element that fills the middle of the page. */
  pane() {
    const { state, stacks } = this.session;
    if (!stacks.isUsed(0)) return "empty";
    return state.view === "flame" || state.view === "icicle" ? "graph" : state.view;
  }

  render() {
    const { session } = this;
    const { state } = session;
    const pane = this.pane();
    hideTooltip();
    for (const id of ["empty", "graph", "table", "method"]) byId(id).hidden = id !== pane;
    byId("selection").hidden = pane === "empty" || pane === "table";
    byId("legend").hidden = byId("selection").hidden;
    this.toolbar.show();
    this.timeline?.show();
    showLegend(session);
    if (pane === "empty") {
      const isRange = state.range && this.timeline;
      byId("empty").textContent = `There are no samples in this ${isRange ? "range" : "profile"}.`;
    } else if (pane === "graph") {
      this.graph.show(
        session.tree(state.reversed ? "callers" : "callees", -1),
        state.view === "flame",
      );
    } else if (pane === "table") {
      this.table.show();
    } else {
      const method = session.method();
      showNeighbours(session, method);
      this.callers.show(session.tree("callers", method), true);
      this.callees.show(session.tree("callees", method), false);
    }
    this.showStatus();
  }

  activeGraph() {
    return { graph: this.graph, method: this.methodGraph }[this.pane()];
  }

  showStatus() {
    const graph = this.activeGraph();
    if (!graph?.cursor || !graph.layout) return;
    const { cursor: box } = graph;
    const { tree } = graph.layout;
    const figures = summarise(this.session, [box.total, box.totalBefore], tree.self(box));
    const hint = "Click a frame to zoom; Shift-click it for its callers and callees.";
    const parts = box.parent
      ? [element("b", "name", abridge(tree.label(box))), " ", element("span", "", figures)]
      : [element("span", "quiet", hint)];
    byId("status").replaceChildren(...parts);
    const { zoom, callers } = this.session.state;
    byId("open-method").hidden = !box.parent;
    byId("copy").hidden = box.key < 0;
    byId("copy").textContent = "Copy name";
    byId("reset-zoom").hidden = zoom.length + callers.length === 0;
  }

  /** @param {string} view */
  openView(view) {
    const { session } = this;
    const frame = this.activeGraph()?.subject();
    if (view !== "method") session.openView(view);
    else if (frame !== undefined) session.openMethod(frame);
    else if (this.pane() !== "empty")
      session.openMethod(session.stacks.methods.names[session.method()]);
  }

  focusSearch() {
    this.toolbar.search.focus();
    this.toolbar.search.select();
  }

  focusView() {
    (this.activeGraph()?.scroller ?? byId("table").querySelector("button"))?.focus();
  }

  showHelp() {
    /** @type {HTMLDialogElement} */ (byId("help")).showModal();
  }

  undoNarrowing() {
    const { session } = this;
    const { search, zoom, callers } = session.state;
    if (search) session.go({ search: "" });
    else if (zoom.length + callers.length > 0) session.go({ zoom: [], callers: [] });
    else session.go({ range: null, span: null });
  }

  /** @param {1 | -1} direction */
  visitMatch(direction) {
    const tree = this.pane() === "graph" ? this.graph.layout?.tree : undefined;
    const node = tree && this.session.matches?.step(direction);
    if (tree && node) this.session.go({ zoom: tree.pathTo(node) });
  }

  async copyName() {
    const name = this.activeGraph()?.subject();
    if (name === undefined) return;
    byId("copy").textContent = await copyText(name).then(
      () => "Copied",
      () => "The browser refused to copy",
    );
  }
}
