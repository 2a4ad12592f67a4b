import { Panel, showTab } from "./panel.js";

const MOST_FILES = 16, MOST_BYTES = 400e6; // the server checks both again

export class Screen extends Panel {
  constructor(host) {
    super(host, "screen");
    this.uploads = 0;
    this.form = this.find("form.start");
    const picker = this.find("input[type=file]");
    this.root.addEventListener("click", event => {
      if (!event.target.closest("[data-pick]")) return;
      this.side = event.target.closest("[data-side]")?.dataset.side;
      picker.click();
    });
    picker.addEventListener("change", () => {
      this.add([...picker.files].map(file => ({ file })), this.side);
      picker.value = this.side = "";
    });
    for (const name of ["pointerdown", "keydown", "wheel"]) {
      this.find(".columns").addEventListener(name, () => (this.inUse = true), { capture: true, passive: true });
    }
    for (const name of ["dragover", "drop"]) addEventListener(name, event => this.dragged(event));
    addEventListener("dragleave", () => this.root.classList.remove("dropping"));
    addEventListener("reopen", event => {
      showTab("screen");
      this.send("reopen", { id: event.detail }, { movesOn: true });
    });
    this.inUse = Boolean(this.state.visit);
    this.send("show");
    new IntersectionObserver(([entry]) => entry.isIntersecting && !this.pending && this.send("show")).observe(this.root);
    this.watch(() => (this.state.follow ? 200 : 1500), pulse => this.heard(pulse));
  }

  // A file dropped beside a drop zone would otherwise replace the app with itself.
  dragged(event) {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    this.root.classList.toggle("dropping", event.type === "dragover" && this.visible);
    if (event.type !== "drop" || !this.visible) return;
    const items = [...event.dataTransfer.items].filter(item => item.kind === "file");
    const dropped = items.map(item => ({ file: item.getAsFile(), folder: item.webkitGetAsEntry()?.isDirectory }));
    this.add(dropped, event.target.closest?.("[data-side]")?.dataset.side);
  }

  add(dropped, side) {
    if (!dropped.length) return;
    document.activeElement.blur(); // an age that is being typed goes first
    const body = new FormData(this.form);
    if (dropped.length > MOST_FILES) body.append("many", dropped[0].file.name);
    for (const { file, folder } of dropped.length > MOST_FILES ? [] : dropped) {
      if (folder || file.size > MOST_BYTES) body.append(folder ? "folder" : "large", file.name);
      else body.append("upload", file);
    }
    this.inUse = true;
    this.uploads += 1;
    this.root.classList.add("reading");
    this.send("add", { side }, { body }).finally(() => this.root.classList.toggle("reading", --this.uploads > 0));
  }

  use(control, fields) {
    const action = control.dataset.do;
    if (action === "next" || action === "reopen") this.form.reset();
    const sent = super.use(control, fields);
    if (action === "next") {
      this.inUse = false;
      this.form.elements.person.focus();
    }
    if (action === "reopen") this.find("[data-arrival]").hidden = true;
    return sent;
  }

  after(action) {
    if (this.state.visit) this.form.reset();
    else if (action === "show" && document.activeElement === document.body) this.form.elements.person.focus();
  }

  // An arrival never takes the place of a visit that someone has touched, or of an ID that is being typed.
  heard({ arrival, receiving, trouble }) {
    Object.assign(this.find("[data-trouble]"), { textContent: trouble, hidden: !trouble });
    this.find("[data-follow]").hidden = !(receiving || this.state.follow);
    this.lastArrival ??= arrival?.file ?? 0;
    if (!arrival || arrival.file === this.lastArrival) return;
    const waiting = this.find("[data-arrival]");
    const busy = this.state.visit ? this.inUse : [...new FormData(this.form).values()].some(Boolean);
    if (arrival.visit === this.state.visit) {
      this.lastArrival = arrival.file;
      waiting.hidden = true;
    } else if (this.state.follow && !busy) {
      this.inUse = false;
      this.send("reopen", { id: arrival.visit }, { movesOn: true });
      this.lastArrival = arrival.file;
      waiting.hidden = true;
    } else {
      waiting.querySelector("b").textContent = arrival.person;
      Object.assign(waiting.querySelector("button").dataset, { id: arrival.visit, turn: "" });
      waiting.hidden = false;
    }
  }
}
