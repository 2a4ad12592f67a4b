// What holds for the whole page.
import { showTab } from "./panel.js";

export { Screen } from "./screen.js";
export { Worklist } from "./worklist.js";

const pause = milliseconds => new Promise(resolve => setTimeout(resolve, milliseconds));

export async function start() {
  history.replaceState(null, "", location.pathname + location.hash); // the key is in a cookie now
  document.documentElement.lang = document.querySelector("#masthead [lang]").lang;
  // Any key opens a Gradio dropdown, even the Tab that leaves it.
  document.addEventListener("keydown", event => event.key === "Tab" && event.target.matches("input[aria-controls]") && event.stopPropagation(), true);
  document.addEventListener("click", event => {
    const tab = event.target.closest("[role=tab]")?.dataset.tabId;
    if (["screen", "worklist", "batch"].includes(tab)) sessionStorage.setItem("tab", tab);
  });
  addEventListener("hashchange", () => {
    dispatchEvent(new Event("link"));
    showTab("worklist");
  });
  const tab = location.hash ? "worklist" : sessionStorage.getItem("tab");
  if (tab) showTab(tab);

  // No verdict stays on show in a page whose app has stopped, or has been started again with another key.
  for (let missed = 0; missed < 2; await pause(1000)) {
    missed = await fetch("/clinic/alive").then(response => response.ok, () => false) ? 0 : missed + 1;
  }
  stop();
}

export function stop() {
  dispatchEvent(new Event("stopped"));
  sessionStorage.removeItem("screen");
  document.body.replaceChildren(document.querySelector("#farewell").content);
}

export async function watchRuns(host) {
  const list = host.querySelector(".clinic");
  list.addEventListener("click", event => {
    const run = event.target.dataset.cancel;
    if (run) fetch(`/clinic/runs/${run}/cancel`, { method: "POST" });
  });
  for (let drawn; list.isConnected; await pause(500)) {
    if (!list.checkVisibility() || list.matches(":active")) continue;
    const html = await fetch("/clinic/runs").then(response => response.text(), () => drawn);
    if (html !== drawn) list.innerHTML = drawn = html;
  }
}
