// An image's samples, and how a part of them becomes screen pixels.

// The file's own rendering. Centre and width are in units of its window, so they mean the same at any depth.
const DEFAULT_WINDOW = Object.freeze({ centre: 0.5, width: 1 });

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

class Pixels {
  constructor({ width, height, channels, offset = 0, black = 0, white = 255, curve = null }, samples) {
    Object.assign(this, { width, height, channels, offset, black, white, curve, samples });
  }

  static async fromPreview(response) {
    const bitmap = await createImageBitmap(await response.blob());
    const { width, height } = bitmap;
    const context = Object.assign(document.createElement("canvas"), { width, height }).getContext("2d");
    context.drawImage(bitmap, 0, 0);
    bitmap.close();
    return new Pixels({ width, height, channels: 4 }, context.getImageData(0, 0, width, height).data);
  }

  // As `full` in viewer.py writes it.
  static async fromFull(response) {
    const buffer = await response.arrayBuffer();
    const length = new DataView(buffer).getUint32(0, true);
    const description = JSON.parse(new TextDecoder().decode(new Uint8Array(buffer, 4, length)));
    const Samples = description.bytes === 2 ? Uint16Array : Uint8Array;
    return new Pixels(description, new Samples(buffer, 4 + length));
  }

  get coloured() {
    const { samples, channels } = this;
    for (let at = 0; channels > 1 && at < samples.length; at += 97 * channels) {
      if (Math.abs(samples[at] - samples[at + 1]) > 8) return true;
    }
    return false;
  }

  // The smallest halving that still has a sample for each of `width` screen pixels.
  atLeast(width) {
    if (this.width < 2 * width || this.height < 2) return this;
    this.half ??= this.halved();
    return this.half.atLeast(width);
  }

  halved() {
    const { samples, channels } = this;
    const [width, height, row] = [this.width >> 1, this.height >> 1, this.width * channels];
    const half = new samples.constructor(width * height * channels);
    for (let y = 0, to = 0; y < height; y++) {
      for (let x = 0, at = 2 * y * row; x < width; x++, at += channels) {
        for (let channel = 0; channel < channels; channel++, at++) {
          const sum = samples[at] + samples[at + channels] + samples[at + row] + samples[at + row + channels];
          half[to++] = (sum + 2) >> 2;
        }
      }
    }
    return new Pixels({ ...this, width, height }, half);
  }

  // The grey of every possible sample. A window moves and stretches the file's own curve, and keeps its shape.
  greys({ centre, width }, invert) {
    const table = new Uint8ClampedArray(2 ** (8 * this.samples.BYTES_PER_ELEMENT));
    for (let sample = 0; sample < table.length; sample++) {
      const share = (sample - this.black) / (this.white - this.black);
      let grey = 255 * clamp((share - centre) / width + 0.5, 0, 1);
      if (this.curve) {
        const below = Math.min(Math.floor(grey), 254);
        grey = this.curve[below] + (grey - below) * (this.curve[below + 1] - this.curve[below]);
      }
      table[sample] = invert ? 255 - grey : grey;
    }
    return table;
  }

  // A window in the file's own units, as other viewers state it.
  stated({ centre, width }) {
    const span = this.white - this.black;
    return `W ${Math.round(Math.abs(width * span))}  L ${Math.round(this.offset + this.black + centre * span)}`;
  }

  // Red-free is the green channel, as a fundus camera's filter gives it.
  render([left, top, right, bottom], greys, redFree) {
    const { samples, channels } = this;
    const image = new ImageData(right - left, bottom - top);
    const screen = new Uint32Array(image.data.buffer);
    const [red, green, blue] = channels === 1 ? [0, 0, 0] : redFree ? [1, 1, 1] : [0, 1, 2];
    for (let y = top, to = 0; y < bottom; y++) {
      for (let x = left, at = (y * this.width + left) * channels; x < right; x++, at += channels) {
        const low = greys[samples[at + red]] | (greys[samples[at + green]] << 8);
        screen[to++] = 0xff000000 | (greys[samples[at + blue]] << 16) | low;
      }
    }
    return image;
  }
}
