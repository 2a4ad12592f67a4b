// One image: its layers, the part of it in view, and what the pointer does to that.

// Zoom is 1 when the picture fits. x and y are the point in the middle of the pane, as shares of the picture.
const WHOLE = Object.freeze({ zoom: 1, x: 0.5, y: 0.5 });
const PANE = `<canvas role="img"></canvas><p class="message" role="status">${WORDS.loading}</p>
  <button class="label" title="${WORDS.s} (S)"></button><span class="state"></span>`;

class Pane {
  view = WHOLE;
  window = DEFAULT_WINDOW;
  notes = {}; // why a layer is missing
  #stop = new AbortController();
  #pointers = new Map();
  #scratch = document.createElement("canvas");

  constructor(viewer, address) {
    Object.assign(this, { viewer, address });
    this.element = Object.assign(document.createElement("div"), { className: "pane", innerHTML: PANE });
    [this.canvas, this.message, this.label, this.state] = this.element.children;
    this.label.onclick = () => viewer.toggle("alone");
    this.element.addEventListener("pointerdown", () => viewer.activate(this), true);
    this.#listen();
  }

  describe(figure) {
    const { label = "", heat = "" } = figure.dataset;
    this.figure = figure;
    this.label.textContent = label;
    this.canvas.ariaLabel = label;
    if (heat !== this.heatAddress) Object.assign(this, { heatAddress: heat, heat: null, heatAsked: false });
  }

  close() {
    this.#stop.abort();
    this.element.remove();
  }

  async #get(layer, address, decode) {
    try {
      this.notes[layer] = "";
      const response = await fetch(address, { signal: this.#stop.signal });
      if (response.ok) return await decode(response);
      const explained = response.status < 500 && response.headers.get("content-type")?.startsWith("text/plain");
      this.notes[layer] = (explained && (await response.text())) || WORDS.failed;
    } catch {
      this.notes[layer] = WORDS.failed;
    }
    return null;
  }

  load() {
    this.previewAsked ??= this.#get("image", `${this.address}/preview`, Pixels.fromPreview).then((pixels) => {
      Object.assign(this, { preview: pixels, coloured: pixels?.coloured, loaded: true });
      this.message.textContent = this.notes.image;
      this.viewer.update();
    });
    if (this.preview && this.heatAddress && this.viewer.options.heat && !this.heatAsked) {
      const address = this.heatAddress;
      this.heatAsked = true;
      this.#get("heat", address, async (response) => createImageBitmap(await response.blob())).then((bitmap) => {
        if (address === this.heatAddress) this.heat = bitmap;
        this.draw();
      });
    }
  }

  loadFull() {
    return (this.fullAsked ??= this.#get("full", `${this.address}/full`, Pixels.fromFull).then((pixels) => {
      this.full = pixels;
      this.draw();
    }));
  }

  // The picture's size on the page, at a zoom.
  size(zoom = this.view.zoom) {
    const { width, height } = this.preview;
    const scale = zoom * Math.min(this.canvas.clientWidth / width, this.canvas.clientHeight / height);
    return [width * scale, height * scale];
  }

  // The zoom at which each of the file's pixels is one of the screen's.
  get actualZoom() {
    return (this.full ?? this.preview).width / devicePixelRatio / this.size(1)[0];
  }

  // The picture's edge never comes further in than the pane's.
  show({ zoom, x, y }) {
    if (!this.preview) return;
    const [width, height] = this.size(zoom);
    const within = (place, share) => (share >= 1 ? 0.5 : clamp(place, share / 2, 1 - share / 2));
    this.view = { zoom, x: within(x, this.canvas.clientWidth / width), y: within(y, this.canvas.clientHeight / height) };
    this.draw();
  }

  // About a point, given from the middle of the pane, which stays where it is.
  zoomBy(factor, [across, down] = [0, 0]) {
    if (!this.preview) return;
    const { zoom, x, y } = this.view;
    const next = clamp(zoom * factor, 1, Math.max(8 * this.actualZoom, 16));
    const [width, height] = this.size();
    const moved = 1 - zoom / next;
    this.viewer.move(this, { zoom: next, x: x + (moved * across) / width, y: y + (moved * down) / height });
  }

  panBy(across, down) {
    if (!this.preview) return;
    const [width, height] = this.size();
    this.viewer.move(this, { ...this.view, x: this.view.x - across / width, y: this.view.y - down / height });
  }

  // In steps of about a twentieth of the window: wider for less contrast, higher for a darker picture.
  windowBy(wider, higher) {
    const { centre, width } = this.window;
    this.window = { width: clamp(width * 1.1 ** wider, 0.005, 20), centre: clamp(centre + (higher * width) / 20, -5, 6) };
    this.draw();
  }

  #listen() {
    const { canvas } = this;
    const place = ({ clientX, clientY }) => {
      const { left, top, width, height } = canvas.getBoundingClientRect();
      return [clientX - left - width / 2, clientY - top - height / 2];
    };
    canvas.oncontextmenu = (event) => event.preventDefault();
    canvas.ondblclick = (event) => this.zoomBy(this.view.zoom > 1 ? 0 : 3, place(event));
    canvas.onwheel = (event) => {
      if (event.deltaY >= 0 && this.view.zoom === 1) return; // there is nothing to zoom out of, so the page scrolls
      event.preventDefault();
      this.viewer.activate(this);
      this.zoomBy(2 ** (-clamp(event.deltaY * (event.deltaMode ? 30 : 1), -150, 150) / 350), place(event));
    };
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      this.#pointers.set(event.pointerId, place(event));
    };
    canvas.onlostpointercapture = (event) => this.#pointers.delete(event.pointerId);
    canvas.onpointermove = (event) => {
      const [from, to] = [this.#pointers.get(event.pointerId), place(event)];
      if (!from) return;
      this.#pointers.set(event.pointerId, to);
      const other = [...this.#pointers.values()].find((point) => point !== to);
      const gap = (point) => Math.hypot(point[0] - other[0], point[1] - other[1]) || 1;
      const [across, down] = [to[0] - from[0], to[1] - from[1]];
      if (other) this.zoomBy(gap(to) / gap(from), other);
      else if (event.buttons & 2 || (event.buttons & 1 && this.viewer.options.window)) this.windowBy(across / 20, down / 20);
      else this.panBy(across, down);
    };
  }

  draw() {
    this.frame ||= requestAnimationFrame(() => {
      this.frame = 0;
      if (this.preview && this.canvas.clientWidth && this.canvas.clientHeight) this.#paint();
    });
  }

  #paint() {
    const { canvas, view } = this;
    const { heat, invert, redFree } = this.viewer.options;
    canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
    canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
    const [width, height] = this.size().map((side) => side * devicePixelRatio);
    const [left, top] = [canvas.width / 2 - view.x * width, canvas.height / 2 - view.y * height].map(Math.round);
    const windowed = this.window !== DEFAULT_WINDOW;
    if (windowed || view.zoom > 1 || width > 1.1 * this.preview.width) this.loadFull();

    // Only the samples in view are rendered, so that a large photograph is as quick as a small one.
    const pixels = (this.full ?? this.preview).atLeast(0.8 * width);
    const [across, down] = [width / pixels.width, height / pixels.height];
    const part = [
      Math.max(Math.floor(-left / across) - 1, 0),
      Math.max(Math.floor(-top / down) - 1, 0),
      Math.min(Math.ceil((canvas.width - left) / across) + 1, pixels.width),
      Math.min(Math.ceil((canvas.height - top) / down) + 1, pixels.height),
    ];
    const image = pixels.render(part, pixels.greys(this.window, invert), redFree);
    Object.assign(this.#scratch, { width: image.width, height: image.height }).getContext("2d").putImageData(image, 0, 0);
    const context = canvas.getContext("2d");
    context.drawImage(this.#scratch, left + part[0] * across, top + part[1] * down, image.width * across, image.height * down);
    if (heat && this.heat) context.drawImage(this.heat, left, top, width, height);

    const waiting = this.fullAsked && !this.full && (this.notes.full || WORDS.loading);
    const detail = this.full && view.zoom > 1 && `${Math.round((100 * view.zoom) / this.actualZoom)}%`;
    const noHeat = heat && this.heatAddress && this.notes.heat;
    const parts = [waiting, detail, this.full && windowed && pixels.stated(this.window), noHeat];
    this.state.textContent = parts.filter(Boolean).join("  ·  ");
    this.element.classList.toggle("zoomed", view.zoom > 1);
  }
}
