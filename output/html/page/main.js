// Starts the page.

import { byId, onDensityChange } from "./dom.js";
import { listenToKeys } from "./keys.js";
import { Page } from "./page.js";
import { parseState } from "./state.js";

function start() {
  const page = new Page(JSON.parse(byId("data").textContent ?? ""));
  const { session } = page;
  const followAddress = () => session.apply(parseState(location.hash));
  const repaint = () => {
    session.loadTheme();
    page.render();
  };
  byId("loading").remove();
  byId("app").hidden = false;
  session.loadTheme();
  followAddress();
  listenToKeys(page);
  window.addEventListener("popstate", followAddress);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", repaint);
  onDensityChange(repaint);
}

start();
