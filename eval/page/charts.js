"use strict";

const MARGIN = { left: 52, right: 20, top: 8, bottom: 24 };

// A canvas with axes. `view` is the [low, high] of each axis.
class Chart {
  constructor(canvas) {
    this.canvas = canvas;
    this.pen = canvas.getContext("2d");
  }

  get width() { return this.canvas.clientWidth - MARGIN.left - MARGIN.right; }
  get height() { return this.canvas.clientHeight - MARGIN.top - MARGIN.bottom; }

  toPixel(x, y) {
    const [[left, right], [bottom, top]] = this.view;
    return [MARGIN.left + this.width * (x - left) / (right - left), MARGIN.top + this.height * (top - y) / (top - bottom)];
  }

  under(event) {
    const [[left, right], [bottom, top]] = this.view;
    return [
      left + (right - left) * (event.offsetX - MARGIN.left) / this.width,
      top - (top - bottom) * (event.offsetY - MARGIN.top) / this.height,
    ];
  }

  begin(view, captions) {
    const { canvas, pen } = this;
    this.view = view;
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    pen.scale(devicePixelRatio, devicePixelRatio);
    Object.assign(pen, { font: "12px system-ui, sans-serif", fillStyle: "#59636e", lineJoin: "round" });
    for (const x of ticks(view[0], this.width / 90)) {
      this.line([x, x], view[1], "#eceff2");
      this.text(x, this.toPixel(x, 0)[0], MARGIN.top + this.height + 12, "center");
    }
    for (const y of ticks(view[1], this.height / 28)) {
      this.line(view[0], [y, y], "#eceff2");
      this.text(y, MARGIN.left - 6, this.toPixel(0, y)[1], "right");
    }
    this.text(captions[0], MARGIN.left + this.width - 4, MARGIN.top + this.height - 10, "right");
    this.text(captions[1], MARGIN.left + 6, MARGIN.top + 10, "left");
    pen.beginPath();
    pen.rect(MARGIN.left, MARGIN.top, this.width, this.height);
    pen.clip();
  }

  text(text, x, y, textAlign) {
    Object.assign(this.pen, { textAlign, textBaseline: "middle" }).fillText(text, x, y);
  }

  // A null in `ys` leaves a gap.
  line(xs, ys, strokeStyle, lineWidth = 1, dashes = []) {
    const pen = Object.assign(this.pen, { strokeStyle, lineWidth });
    pen.setLineDash(dashes);
    pen.beginPath();
    ys.forEach((y, i) => y !== null && pen[ys[i - 1] == null ? "moveTo" : "lineTo"](...this.toPixel(xs[i], y)));
    pen.stroke();
  }

  mark(symbol, x, y, fillStyle) {
    Object.assign(this.pen, { fillStyle, font: "17px system-ui, sans-serif" });
    this.text(symbol, ...this.toPixel(x, y), "center");
  }
}

function ticks([low, high], most) {
  const least = (high - low) / Math.max(most, 2), power = 10 ** Math.floor(Math.log10(least));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= least), first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, n) => +((first + n) * step).toPrecision(12));
}

function span(lists) {
  let [low, high] = [Infinity, -Infinity];
  for (const value of lists.flat()) {
    if (value !== null) [low, high] = [Math.min(low, value), Math.max(high, value)];
  }
  return low < high ? [low, high] : low === high ? [low, low + 1] : [0, 1];
}
