// <image-viewer>: a toolbar above a pane for each <figure> inside it. See docs/viewer.md.

const icon = (path) => `<svg viewBox="0 0 16 16" aria-hidden="true"><path d="${path}"/></svg>`;
const ICONS = {
  minus: icon("M3 8h10"),
  plus: icon("M3 8h10M8 3v10"),
  reset: icon("M2.5 2.5v3.5H6M2.8 6A5.5 5.5 0 1 1 2.6 9"),
  sun: icon("M8 5.5a2.5 2.5 0 1 0 0 5 2.5 2.5 0 0 0 0-5zM8 1v2M8 13v2M1 8h2M13 8h2M3 3l1.5 1.5M11.5 11.5L13 13M3 13l1.5-1.5M11.5 4.5L13 3"),
  invert: icon("M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2zM8 2v12M9.5 2.5v11M11 3v10M12.5 4.5v7"),
  link: icon("M6.5 5H4a3 3 0 0 0 0 6h2.5M9.5 5H12a3 3 0 0 1 0 6H9.5M5 8h6"),
  corners: icon("M2 6V2h4M10 2h4v4M14 10v4h-4M6 14H2v-4"),
};

// Each has a key, and either an option to toggle or something to run. Those with a face are buttons too.
const ACTIONS = [
  { key: "-", face: ICONS.minus, run: (pane) => pane.zoomBy(1 / 1.5) },
  { key: "+", face: ICONS.plus, run: (pane) => pane.zoomBy(1.5) },
  { key: "a", face: "1:1", run: (pane) => pane.viewer.actualPixels(pane) },
  { key: "z", face: ICONS.reset, run: (pane) => pane.viewer.reset() },
  { key: "w", face: ICONS.sun, option: "window" },
  { key: "i", face: ICONS.invert, option: "invert" },
  { key: "r", face: WORDS.r, option: "redFree" },
  { key: "o", face: WORDS.o, option: "heat" },
  { key: "l", face: ICONS.link, option: "linked" },
  { key: "f", face: ICONS.corners, run: (pane) => pane.viewer.fullScreen() },
  { key: "?", face: "?", option: "help" },
  { key: "[", run: (pane) => pane.windowBy(0, 1) },
  { key: "]", run: (pane) => pane.windowBy(0, -1) },
  { key: ",", run: (pane) => pane.windowBy(1, 0) },
  { key: ".", run: (pane) => pane.windowBy(-1, 0) },
  { key: "e", run: (pane) => pane.viewer.next() },
  { key: "s", option: "alone" },
];
const ARROWS = { ArrowLeft: [60, 0], ArrowRight: [-60, 0], ArrowUp: [0, 60], ArrowDown: [0, -60] };

const button = ({ key, face }) =>
  `<button data-key="${key}" aria-label="${WORDS[key]}" title="${WORDS[key]} (${key.toUpperCase()})">${face}</button>`;
const LAYOUT = `<style>${STYLE}</style>
  <div class="tools" role="toolbar" aria-label="${WORDS.tools}">${ACTIONS.filter(({ face }) => face).map(button).join("")}</div>
  <div class="panes"></div>
  <div class="help" hidden>
    <dl>${ACTIONS.map(({ key }) => `<div><dt>${key.toUpperCase()}</dt><dd>${WORDS[key]}</dd></div>`).join("")}</dl>
    <p>${WORDS.pointer}</p>
  </div>`;

const habits = { heat: true, window: false }; // these options stay as they are from one person to the next

class ImageViewer extends HTMLElement {
  options = { ...habits, invert: false, redFree: false, linked: false, alone: false, help: false };
  panes = [];
  #figures = new MutationObserver(() => this.#readFigures());
  #size = new ResizeObserver(() => this.update());

  constructor() {
    super();
    this.attachShadow({ mode: "open" }).innerHTML = LAYOUT;
    [, this.tools, this.grid, this.help] = this.shadowRoot.children;
    this.tools.onclick = ({ target }) => this.press(target.closest("button")?.dataset.key);
    this.help.onclick = () => this.toggle("help");
  }

  connectedCallback() {
    const attributeFilter = ["data-image", "data-heat", "data-label"];
    this.#figures.observe(this, { childList: true, subtree: true, attributeFilter });
    this.#size.observe(this.grid);
    this.#readFigures();
  }

  disconnectedCallback() {
    this.#figures.disconnect();
    this.#size.disconnect();
    for (const pane of this.panes.splice(0)) pane.close();
  }

  // A pane lasts only as long as its address, so that one person's picture never stands under another's name.
  #readFigures() {
    const old = this.panes;
    this.panes = [...this.querySelectorAll("figure[data-image]")].map((figure) => {
      const { image } = figure.dataset;
      const kept = old.findIndex((pane) => pane.address === image);
      const pane = kept < 0 ? new Pane(this, image) : old.splice(kept, 1)[0];
      pane.describe(figure);
      return pane;
    });
    for (const pane of old) pane.close();
    if (old.length) this.options.alone = false;
    this.grid.replaceChildren(...this.panes.map((pane) => pane.element));
    this.update();
  }

  // Whether an option would do anything for these images.
  #applies(option) {
    const [panes, several] = [this.panes, this.panes.length > 1];
    const needs = {
      redFree: panes.some((pane) => pane.coloured),
      heat: panes.some((pane) => pane.heatAddress),
      linked: several,
      alone: several,
    };
    return needs[option] ?? true;
  }

  update() {
    const { panes, options } = this;
    if (!panes.includes(this.active)) this.active = panes[0];
    const inView = options.alone && this.active ? [this.active] : panes;
    this.#arrange(inView);
    for (const pane of panes) {
      pane.element.hidden = !inView.includes(pane);
      pane.element.classList.toggle("active", pane === this.active && panes.length > 1);
      pane.load();
      pane.show(pane.view);
    }
    for (const element of this.tools.children) {
      const { option } = ACTIONS.find(({ key }) => key === element.dataset.key);
      if (option) Object.assign(element, { ariaPressed: options[option], hidden: !this.#applies(option) });
    }
    this.grid.classList.toggle("windowing", options.window);
    this.help.hidden = !options.help;
    const [before, now] = [this.hasAttribute("shown"), this.panes.every((pane) => pane.loaded)];
    this.toggleAttribute("shown", now && this.panes.length > 0);
    if (!before && this.hasAttribute("shown")) this.dispatchEvent(new Event("viewer-shown", { bubbles: true }));
  }

  // In as many columns as make the pictures largest, and side by side when that costs little.
  #arrange(panes) {
    const { width = 1, height = 1 } = panes[0]?.preview ?? {};
    const scale = (columns) =>
      Math.min(this.grid.clientWidth / columns / width, this.grid.clientHeight / Math.ceil(panes.length / columns) / height);
    const merit = (columns) => scale(columns) * (columns === 1 ? 0.75 : 1);
    const columns = panes.reduce((best, _, index) => (merit(index + 1) > merit(best) ? index + 1 : best), 1);
    this.grid.style.setProperty("--columns", columns);
  }

  press(key) {
    const action = ACTIONS.find((action) => action.key === key);
    if (!action || !this.active) return false;
    if (action.option) this.toggle(action.option);
    else action.run(this.active);
    return true;
  }

  toggle(option) {
    if (!this.#applies(option)) return;
    this.options[option] = !this.options[option];
    if (option in habits) habits[option] = this.options[option];
    this.update();
    if (option === "linked") this.move(this.active, this.active.view);
  }

  // The tools work on the framed pane. The page frames one with `select`, and hears when the user frames another.
  select(figure) {
    this.active = this.panes.find((pane) => pane.figure === figure) ?? this.active;
    this.update();
  }

  activate({ figure }) {
    if (figure === this.active.figure) return;
    this.select(figure);
    figure.dispatchEvent(new Event("viewer-select", { bubbles: true }));
  }

  next() {
    this.activate(this.panes[(this.panes.indexOf(this.active) + 1) % this.panes.length]);
  }

  move(pane, view) {
    for (const moved of this.options.linked ? this.panes : [pane]) moved.show(view);
  }

  async actualPixels(pane) {
    if (!pane.preview) return;
    await pane.loadFull();
    pane.zoomBy(pane.actualZoom / pane.view.zoom);
  }

  reset() {
    for (const pane of this.panes) Object.assign(pane, { view: WHOLE, window: DEFAULT_WINDOW });
    Object.assign(this.options, { invert: false, redFree: false, alone: false });
    this.update();
  }

  fullScreen() {
    return document.fullscreenElement ? document.exitFullscreen() : this.requestFullscreen();
  }
}

// Keys go to the viewer that has the focus or the pointer, or else to the first in view.
function onKey(event) {
  const target = event.composedPath()[0];
  const field = "textarea, select, input:not([type=radio], [type=checkbox], [type=button], [type=file])";
  const typing = target.isContentEditable || target.matches?.(field);
  const shortcut = (event.ctrlKey || event.metaKey || event.altKey) && !event.getModifierState("AltGraph");
  if (typing || shortcut || document.querySelector("dialog:modal")) return;
  const inView = [...document.querySelectorAll("image-viewer")].filter((viewer) => viewer.clientWidth);
  const viewer = inView.find((viewer) => viewer.matches(":focus-within, :hover")) ?? inView[0];
  if (!viewer?.active) return;
  if (event.key === "Escape" && viewer.options.help) viewer.toggle("help");
  else if (event.shiftKey && event.key in ARROWS) viewer.active.panBy(...ARROWS[event.key]);
  else if (!viewer.press(event.key === "=" ? "+" : event.key.toLowerCase())) return;
  event.preventDefault();
  event.stopImmediatePropagation();
}

if (!customElements.get("image-viewer")) {
  customElements.define("image-viewer", ImageViewer);
  addEventListener("keydown", onKey, true);
}
