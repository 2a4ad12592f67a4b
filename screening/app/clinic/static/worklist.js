import { Panel, isTyping } from "./panel.js";

const STEPS = { ArrowDown: 1, j: 1, ArrowUp: -1, k: -1 };

export class Worklist extends Panel {
  constructor(host) {
    super(host, "worklist");
    addEventListener("keydown", event => this.visible && !this.find("dialog").open && this.pressed(event));
    addEventListener("link", () => this.follow());
    this.root.addEventListener("click", event => {
      const visit = event.target.closest("[data-reopen]")?.dataset.reopen;
      if (visit) dispatchEvent(new CustomEvent("reopen", { detail: visit }));
    });
    this.follow();
    new IntersectionObserver(([entry]) => entry.isIntersecting && !this.pending && this.send("show")).observe(this.root);
    this.watch(() => 2000, pulse => {
      if (this.lastArrival !== undefined && pulse.arrival?.file !== this.lastArrival) this.send("refresh");
      this.lastArrival = pulse.arrival?.file ?? null;
    });
  }

  // Other tabs link here with #visit=ID or #book=NAME.
  follow() {
    const link = new URLSearchParams(location.hash.slice(1));
    history.replaceState(null, "", location.pathname);
    if (link.has("visit")) this.send("link", { id: link.get("visit") }, { movesOn: true });
    else if (link.has("book")) this.send("book", { book: link.get("book") }, { movesOn: true });
    else this.send("show");
  }

  pressed(event) {
    if (event.key === "Escape" || (event.key === "ArrowDown" && event.target.name === "search")) event.target.blur();
    else if (isTyping(event)) return;
    if (event.key in STEPS) this.send("step", { by: STEPS[event.key] }, { movesOn: true });
    else if (event.key === "/") this.find("[name=search]").select();
    else if (event.key === "p") this.find("[data-print]")?.click();
    else if (/^[1-9n]$/.test(event.key) && !event.repeat) this.find(`[data-key="${event.key}"]`)?.click();
    else return;
    event.preventDefault();
  }

  // A finding is of the picture on show, so none is taken until that picture has appeared.
  use(control, fields) {
    const findings = control.closest(".findings");
    if (!findings) return super.use(control, fields);
    const isNote = control.dataset.do === "note";
    if (!isNote && (this.finding || !this.find("image-viewer[shown]") || this.choosing)) return;
    const sent = super.use(control, { file: findings.dataset.file, note: findings.querySelector("[name=note]").value });
    if (!isNote) this.finding = sent.finally(() => (this.finding = null));
    return sent;
  }

  send(action, ...rest) {
    const sent = super.send(action, ...rest);
    if (action === "file") this.choosing = sent.finally(() => (this.choosing = null));
    return sent;
  }

  after(action) {
    if (action === "step" || action === "show") this.find("[aria-current=true]")?.scrollIntoView({ block: "nearest" });
  }
}
