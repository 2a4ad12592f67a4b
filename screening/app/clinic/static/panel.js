// A panel's HTML comes from the server. Its actions are sent one at a time, in the order in which they were made.

export class Panel {
  constructor(host, name) {
    this.root = host.querySelector(".clinic");
    this.name = name;
    this.state = JSON.parse(sessionStorage.getItem(name) ?? "{}");
    this.queue = Promise.resolve();
    this.pending = 0;
    this.turn = 0; // rises whenever the panel moves on from a visit
    this.drawn = {};
    this.root.addEventListener("click", event => this.clicked(event));
    this.root.addEventListener("change", event => this.changed(event.target));
    this.root.addEventListener("input", event => event.target.form?.matches("[data-live]") && this.narrow(event.target.form));
    this.root.addEventListener("submit", event => {
      if (!event.target.dataset.do) return;
      event.preventDefault();
      this.use(event.target, Object.fromEntries(new FormData(event.target)));
    });
    // The framed picture is the one that a finding is about.
    this.root.addEventListener("viewer-select", ({ target }) => {
      if (target.dataset.file) this.send("file", { file: target.dataset.file, of: this.state.visit });
    });
    addEventListener("beforeprint", () => this.visible && this.preparePrint());
    addEventListener("afterprint", () => document.querySelector("#printed")?.remove());
    addEventListener("stopped", () => this.blank());
  }

  get visible() {
    return this.root.checkVisibility();
  }

  find(selector) {
    return this.root.querySelector(selector);
  }

  clicked(event) {
    const button = event.target.closest("button");
    if (button?.dataset.do) this.use(button);
    else if (button?.matches("[data-print]")) this.queue.then(() => print());
  }

  changed(control) {
    if (!control.dataset.do) return;
    this.use(control, { [control.name]: control.type === "checkbox" && !control.checked ? "" : control.value });
  }

  narrow(form) {
    clearTimeout(this.typing);
    this.typing = setTimeout(() => form.requestSubmit(), 200);
  }

  // An action names the visit that was on show when it was made, and the server refuses it for any other.
  use(control, fields = {}) {
    const { do: action, turn, ...given } = control.dataset;
    const of = action === "next" ? undefined : control.closest("[data-of]")?.dataset.of;
    return this.send(action, { ...given, ...fields, of }, { movesOn: turn !== undefined });
  }

  // With `movesOn`, the visit on show goes at once, and no slow answer can bring it back.
  send(action, fields = {}, { movesOn = false, body = new FormData() } = {}) {
    for (const [name, value] of Object.entries(fields)) if (value !== undefined) body.set(name, value);
    if (movesOn) {
      this.turn += 1;
      this.blank();
      sessionStorage.setItem(this.name, JSON.stringify({ ...this.state, visit: 0 }));
    }
    const turn = this.turn;
    this.pending += 1;
    this.root.setAttribute("aria-busy", true);
    this.queue = this.queue.then(() => this.exchange(action, body, turn)).finally(() => {
      this.pending -= 1;
      this.root.setAttribute("aria-busy", this.pending > 0);
    });
    return this.queue;
  }

  async exchange(action, body, turn) {
    body.set("state", JSON.stringify(this.state));
    let answer;
    try {
      const response = await fetch(`/clinic/${this.name}/${action}`, { method: "POST", body });
      if (!response.ok) throw new Error(response.statusText);
      answer = await response.json();
    } catch {
      answer = { problem: this.find("[data-lost]").content.textContent };
    }
    if (answer.question) {
      const given = await this.ask(answer.question);
      const answers = `${body.get("answer") ?? ""} ${given.answer}`;
      for (const [name, value] of Object.entries({ ...given, answer: answers })) body.set(name, value);
      if (!given.answer) this.drawn = {}; // so that a control which was changed in vain is put back
      return this.exchange(given.answer ? action : "show", given.answer ? body : new FormData(), turn);
    }
    this.state = answer.state ?? this.state;
    this.revision = answer.revision;
    const current = turn === this.turn;
    if (current) sessionStorage.setItem(this.name, JSON.stringify(this.state));
    if (answer.problem) this.drawn = {}; // so that a control which was changed in vain is put back
    if (!answer.parts) this.blank();
    for (const [part, html] of Object.entries(answer.parts ?? {})) {
      if (current || !VISIT_PARTS.includes(part)) this.draw(part, html);
    }
    if (this.pending === 1) this.find("image-viewer")?.select?.(this.find(`figure[data-file="${this.state.file}"]`));
    if (answer.problem) await this.ask(this.find("[data-problem]").innerHTML, answer.problem);
    if (current) this.after(action);
  }

  after() {}

  blank() {
    for (const part of VISIT_PARTS) this.draw(part, "");
  }

  // What has not changed is left alone; what has keeps its focus, its open folds and what is being typed in it.
  draw(part, html) {
    const place = this.find(`[data-part="${part}"]`);
    if (this.drawn[part] === html.trim()) return;
    const focused = place.contains(document.activeElement) ? document.activeElement : null;
    const subject = () => place.querySelector("[data-of]")?.dataset.of + place.querySelector(".findings")?.dataset.file;
    const scrolling = place.querySelector("[data-scroll]");
    const before = { subject: subject(), top: scrolling?.scrollTop, folds: [...place.querySelectorAll("details[open]")] };
    const typed = focused?.matches("input") && focused.value !== focused.defaultValue && focused.dataset.do ? focused.value : null;
    place.innerHTML = this.drawn[part] = html.trim();
    const list = place.querySelector("[data-scroll]");
    if (list && list.dataset.scroll === scrolling?.dataset.scroll) list.scrollTop = before.top;
    if (!Object.is(subject(), before.subject)) return;
    for (const fold of before.folds) place.querySelector(`[data-fold="${fold.dataset.fold}"]`)?.setAttribute("open", "");
    const same = focused && [...place.querySelectorAll(focused.tagName)].find(other => identity(other) === identity(focused));
    same?.focus({ preventScroll: true });
    if (same && typed !== null) same.value = typed;
  }

  // Later actions wait for the answer, and the verdict is out of sight until it is given.
  ask(html, text) {
    const dialog = this.find("dialog");
    dialog.innerHTML = html;
    if (text) dialog.querySelector("p").textContent = text;
    dialog.returnValue = "";
    if (!this.visible) showTab(this.name);
    dialog.showModal();
    return new Promise(resolve => dialog.addEventListener("close", () => {
      resolve({ ...Object.fromEntries(new FormData(dialog.querySelector("form"))), answer: dialog.returnValue });
    }, { once: true }));
  }

  // However printing is started, the page gives the slip and nothing else.
  preparePrint() {
    document.querySelector("#printed")?.remove();
    const printed = Object.assign(document.createElement("div"), { id: "printed" });
    printed.innerHTML = (!this.pending && this.drawn.slip) || this.find("[data-no-slip]").innerHTML;
    document.body.append(printed);
  }

  // Learns of changes made in another page or by a device.
  async watch(pause, heard = () => {}) {
    for (;;) {
      await new Promise(resolve => setTimeout(resolve, pause()));
      if (this.pending || !this.visible || document.hidden) continue;
      const { revision, state } = this;
      const query = new URLSearchParams({ book: state.book ?? "", visit: state.visit ?? 0 });
      const pulse = await fetch(`/clinic/pulse?${query}`).then(response => response.json()).catch(() => null);
      if (!pulse || this.pending || this.state !== state) continue;
      if (pulse.revision !== revision) this.send("show");
      heard(pulse);
    }
  }
}

const VISIT_PARTS = ["visit", "viewer", "slip", "notice"];
const identity = control => JSON.stringify([control.name, control.form?.dataset, { ...control.dataset, key: 0, finding: 0 }, control.matches(".findings button") && control.lastChild.textContent.trim()]);

export function showTab(name) {
  document.querySelector(`[role=tab][data-tab-id="${name}"]`).click();
}

export const isTyping = event => event.target.matches("input:not([type=checkbox]), textarea, select") || event.ctrlKey || event.metaKey || event.altKey;
