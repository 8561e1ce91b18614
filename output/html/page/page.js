// Puts the parts of the page together, and shows those that the state calls for.

import { abridge, byId, copyText, element, nameParts, visibleRows } from "./dom.js";
import { Graph } from "./graph.js";
import { fillHeader, showDetails } from "./header.js";
import { showLegend } from "./legend.js";
import { showNeighbours } from "./neighbours.js";
import { TimeOrder } from "./order.js";
import { Session } from "./session.js";
import { SlowRequests, tellingBox } from "./slow.js";
import { MethodTable } from "./table.js";
import { Timeline } from "./timeline.js";
import { Toolbar } from "./toolbar.js";
import { figuresOf, hideTooltip, summarise } from "./tooltip.js";
import { Tracks } from "./tracks.js";

const PANES = ["empty", "graph", "table", "method", "threads", "order", "requests"];

export class Page {
  /** @param {import("./data.js").PageData} data */
  constructor(data) {
    /** @type {Session} */
    const session = new Session(
      data,
      () => this.render(),
      () => fillHeader(session),
    );
    this.session = session;
    /** @param {Graph} graph */
    const onCursorMove = (graph) => {
      if (graph === this.callers || graph === this.callees) this.methodGraph = graph;
      this.showStatus();
    };
    this.graph = new Graph(byId("graph"), session, "zoom", onCursorMove);
    this.callers = new Graph(byId("callers"), session, "callers", onCursorMove);
    this.callees = new Graph(byId("callees"), session, "zoom", onCursorMove);
    this.requestGraph = new Graph(byId("request-graph"), session, "zoom", onCursorMove);
    /** Of the method view's two graphs, the one last used. */
    this.methodGraph = this.callees;
    this.table = new MethodTable(session);
    this.tracks = new Tracks(session);
    this.order = new TimeOrder(session);
    this.slowRequests = new SlowRequests(session);
    this.toolbar = new Toolbar(session, (view) => this.openView(view));
    this.timeline = session.recording && new Timeline(session);
    /** The method of the table's row that last had the focus, which a click on a view takes away. */
    this.focusedMethod = "";
    byId("table").addEventListener("focusin", ({ target }) => {
      this.focusedMethod = /** @type {HTMLElement} */ (target).dataset.method ?? "";
    });
    byId("show-details").addEventListener("click", showDetails);
    byId("show-help").addEventListener("click", () => this.showHelp());
    byId("open-method").addEventListener("click", () => this.openView("method"));
    byId("copy").addEventListener("click", () => this.copyName());
    byId("reset-zoom").addEventListener("click", () => session.go({ zoom: [], callers: [] }));
  }

  /** Why the view has nothing to show; empty if it has. */
  lack() {
    const { session } = this;
    const { state, stacks, rows, recording } = session;
    if (state.view === "requests") return "";
    if (session.isFilteredBy("trace") && recording?.requestsOf(state.trace).length === 0)
      return `This page has no samples of the trace ${state.trace}.`;
    if (state.view === "threads" || state.view === "order") {
      if (!rows?.hasTimes) return `The event ${session.event.name} has no times of samples.`;
      if (state.view === "threads") return "";
      if (!rows.offers.threads) return `The event ${session.event.name} has no threads.`;
    }
    if (!stacks.isUsed(0))
      return `There are no samples in this ${session.range() || session.keeps ? "range" : "profile"}.`;
    if (state.view === "method" && session.method() < 0)
      return `There are no samples of ${abridge(state.method)} here.`;
    return "";
  }

  /** The id of the element that fills the middle of the page. */
  pane() {
    const { view } = this.session.state;
    if (this.lack()) return "empty";
    return view === "flame" || view === "icicle" ? "graph" : view;
  }

  render() {
    const { session } = this;
    const { state } = session;
    const pane = this.pane();
    hideTooltip();
    this.focusedMethod = "";
    for (const id of PANES) byId(id).hidden = id !== pane;
    byId("selection").hidden = pane === "empty" || pane === "table";
    byId("legend").hidden = byId("selection").hidden;
    byId("crowded").hidden = !session.isCrowded;
    this.toolbar.show();
    this.timeline?.show();
    showLegend(session);
    if (pane === "empty") {
      byId("empty").textContent = this.lack();
    } else if (pane === "graph") {
      this.graph.show(
        session.tree(state.reversed ? "callers" : "callees", -1),
        state.view === "flame",
      );
    } else if (pane === "table") {
      this.table.show();
    } else if (pane === "method") {
      const method = session.method();
      showNeighbours(session, method);
      this.callers.show(session.tree("callers", method), true);
      this.callees.show(session.tree("callees", method), false);
    } else if (pane === "requests") {
      this.slowRequests.show();
      this.requestGraph.show(session.tree("callees", -1), false, tellingBox);
    } else {
      this.timePane()?.show();
    }
    this.showStatus();
  }

  /** A narrow screen has no graphs of callers and callees. */
  activeGraph() {
    const graph = { graph: this.graph, method: this.methodGraph, requests: this.requestGraph }[
      this.pane()
    ];
    return graph?.scroller.offsetParent ? graph : undefined;
  }

  timePane() {
    return { threads: this.tracks, order: this.order }[this.pane()];
  }

  showStatus() {
    const graph = this.activeGraph();
    const box = graph?.cursor;
    const { zoom, callers } = this.session.state;
    byId("open-method").hidden = !box?.parent;
    byId("copy").hidden = !box || box.key < 0;
    byId("copy").textContent = "Copy name";
    byId("reset-zoom").hidden = !box || zoom.length + callers.length === 0;
    if (!box || !graph.layout)
      return byId("status").replaceChildren(element("span", "quiet", this.timePane()?.hint ?? ""));
    const { tree, zoomed } = graph.layout;
    const figures = summarise(this.session, figuresOf(this.session, tree, box));
    const hint = "Click a frame to zoom; Shift-click it for its callers and callees.";
    const name = element("b", "name", ...nameParts(tree.label(box)));
    name.title = abridge(tree.label(box));
    const parts = box.parent
      ? [name, " ", element("span", "figures", figures)]
      : [element("span", "quiet", hint)];
    if (zoomed.depth < this.session.state[graph.zoomKey].length)
      parts.push(element("span", "problem", "The frame that was zoomed to has no samples here."));
    byId("status").replaceChildren(...parts);
  }

  /** The method that a command is about, in the table or a list. */
  listedMethod() {
    const row =
      document.querySelector("main .method:focus") ??
      document.querySelector("main tr:hover .method");
    const first = this.pane() === "table" && this.session.matches ? visibleRows()[0] : null;
    return (
      /** @type {HTMLElement | null} */ (row)?.dataset.method ||
      this.focusedMethod ||
      first?.dataset.method
    );
  }

  /** @param {string} view */
  openView(view) {
    const { session } = this;
    if (view !== "method") return session.openView(view);
    const frame = this.listedMethod() ?? this.activeGraph()?.subject();
    if (frame !== undefined) session.openMethod(frame);
    else if (session.stacks.isUsed(0)) {
      const method =
        session.matches || session.method() < 0 ? session.hottestMethod() : session.method();
      session.openMethod(session.stacks.methods.names[method]);
    }
  }

  focusSearch() {
    this.toolbar.search.focus();
    this.toolbar.search.select();
  }

  focusView() {
    this.toolbar.search.blur();
    (this.activeGraph()?.scroller ?? this.timePane()?.scroller ?? visibleRows()[0])?.focus();
  }

  showHelp() {
    /** @type {HTMLDialogElement} */ (byId("help")).showModal();
  }

  undoNarrowing() {
    const { session } = this;
    const { search, zoom, callers, baseline, range, span } = session.state;
    byId("trace").blur();
    if (search) session.go({ search: "" });
    else if (zoom.length + callers.length > 0) session.go({ zoom: [], callers: [] });
    else if (baseline) session.go({ baseline: null });
    else if (range || span) session.go({ range: null, span: null });
    else session.go({ thread: "", trace: "" });
  }

  /** @param {1 | -1} direction */
  visitMatch(direction) {
    const tree = this.pane() === "method" ? undefined : this.activeGraph()?.layout?.tree;
    const zoom = tree && this.session.matches?.step(tree, direction);
    if (zoom) this.session.go({ zoom });
    this.toolbar.show();
  }

  async copyName() {
    const name = this.listedMethod() ?? this.activeGraph()?.subject();
    if (name === undefined) return;
    byId("copy").textContent = await copyText(name).then(
      () => "Copied",
      () => "The browser refused to copy",
    );
  }
}
