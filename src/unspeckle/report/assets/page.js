// Positions are in picture pixels, with (0, 0) at the top left corner of the first.
const $ = (id) => document.getElementById(id);
const facts = JSON.parse(document.body.dataset.facts);
const COLOURS = { left: "#56b4e9", right: "#e69f00", line: "#f0e442", text: "#a8a8b2" };

const images = [...document.querySelectorAll("#all img")];
await Promise.all(images.map((image) => image.decode()));
const { naturalWidth: width, naturalHeight: height } = images[0];
const entries = images.map((image) => {
  const canvas = document.createElement("canvas");
  image.replaceWith(canvas);
  return { image, canvas, label: image.alt, levels: levelsOf(image) };
});
const panes = [$("wipe"), $("removed"), ...entries.map((entry) => entry.canvas)];
const difference = new OffscreenCanvas(width, height);
const view = { x: width / 2, y: height / 2, zoom: 1 };
const middle = Math.floor(width / 2) + 0.5;
let line = [{ x: middle, y: 0.5 }, { x: middle, y: height - 0.5 }];

const chosen = (side) => entries[$(side).selectedIndex];
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

function levelsOf(image) {
  const pen = new OffscreenCanvas(width, height).getContext("2d");
  pen.drawImage(image, 0, 0);
  const { data } = pen.getImageData(0, 0, width, height);
  return Float32Array.from({ length: width * height }, (_, n) =>
    0.299 * data[4 * n] + 0.587 * data[4 * n + 1] + 0.114 * data[4 * n + 2]);
}

function subtract() {
  const [before, after, limit] = [entries[0].levels, chosen("right").levels, $("limit").value];
  const pixels = new ImageData(width, height);
  before.forEach((level, n) => {
    pixels.data.fill(128 + (128 * (level - after[n])) / limit, 4 * n, 4 * n + 3);
    pixels.data[4 * n + 3] = 255;
  });
  difference.getContext("2d").putImageData(pixels, 0, 0);
  $("limit-value").textContent = limit;
  $("left-name").textContent = chosen("left").label;
  $("right-name").textContent = chosen("right").label;
  $("removed-name").textContent = `Removed: input minus ${chosen("right").label}`;
}

/** From picture pixels to a pane's CSS pixels. */
function placement(pane) {
  const fit = Math.min(pane.clientWidth / width, pane.clientHeight / (height * facts.aspect));
  return new DOMMatrix()
    .translate(pane.clientWidth / 2, pane.clientHeight / 2)
    .scale(fit * view.zoom, fit * view.zoom * facts.aspect)
    .translate(-view.x, -view.y);
}

function cleared(canvas) {
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  return pen;
}

function stroke(pen, points, colour) {
  pen.beginPath();
  for (const { x, y } of points) pen.lineTo(x, y);
  pen.strokeStyle = colour;
  pen.stroke();
}

function paint(pen, image, from = 0) {
  const { a, d, e, f } = placement(pen.canvas);
  pen.save();
  pen.beginPath();
  pen.rect(from, 0, pen.canvas.clientWidth, pen.canvas.clientHeight);
  pen.clip();
  pen.imageSmoothingEnabled = Math.min(a, d) * devicePixelRatio < 2; // magnified pixels stay pixels
  pen.drawImage(image, e, f, a * width, d * height);
  pen.restore();
}

function profile({ levels }) {
  const [start, end] = line;
  const steps = Math.max(Math.round(Math.hypot(end.x - start.x, end.y - start.y)), 1);
  return Array.from({ length: steps + 1 }, (_, n) => {
    const at = (axis) => Math.floor(start[axis] + ((end[axis] - start[axis]) * n) / steps);
    return levels[at("y") * width + at("x")];
  });
}

function drawProfile() {
  const pen = cleared($("profile"));
  const [left, right] = [36, pen.canvas.clientWidth - 8];
  const [top, bottom] = [26, pen.canvas.clientHeight - 22];
  const yOf = (level) => bottom - ((bottom - top) * level) / 255;
  pen.font = "13px system-ui, sans-serif";
  pen.fillStyle = COLOURS.text;
  for (const level of [0, 64, 128, 192, 255]) {
    stroke(pen, [left, right].map((x) => ({ x, y: yOf(level) })), "#3a3a44");
    pen.fillText(level, 0, yOf(level) + 4);
  }
  const [down, across] = facts.spacingMm ?? [1, 1];
  const length = Math.hypot((line[1].y - line[0].y) * down, (line[1].x - line[0].x) * across);
  const [from, to] = line.map(({ x, y }) =>
    `row ${Math.floor(y) + facts.corner[0]}, column ${Math.floor(x) + facts.corner[1]}`);
  const caption = `${length.toFixed(1)} ${facts.spacingMm ? "mm" : "pixels"}, from ${from} to ${to}`;
  pen.fillText(caption, left, bottom + 18);
  pen.canvas.setAttribute("aria-label", `Brightness over ${caption}`);
  let legend = left;
  for (const side of ["left", "right"]) {
    const values = profile(chosen(side));
    const step = (right - left) / (values.length - 1);
    pen.lineWidth = side === "left" ? 1 : 2;
    stroke(pen, values.map((level, n) => ({ x: left + n * step, y: yOf(level) })), COLOURS[side]);
    pen.fillStyle = COLOURS[side];
    pen.fillText(chosen(side).label, legend, 14);
    legend += pen.measureText(chosen(side).label).width + 24;
  }
}

function draw() {
  for (const entry of entries) paint(cleared(entry.canvas), entry.image);
  paint(cleared($("removed")), difference);
  const wipe = $("wipe");
  const pen = cleared(wipe);
  const x = ($("split").value / 100) * wipe.clientWidth;
  paint(pen, chosen("left").image);
  paint(pen, chosen("right").image, x);
  stroke(pen, [{ x, y: 0 }, { x, y: wipe.clientHeight }], "#fff");
  pen.fillStyle = "#fff";
  pen.fillRect(x - 4, wipe.clientHeight / 2 - 16, 8, 32);
  pen.setLineDash([3, 5]);
  stroke(pen, line.map((end) => placement(wipe).transformPoint(end)), COLOURS.line);
  drawProfile();
}

function moveTo(x, y, zoom) {
  Object.assign(view, { x: clamp(x, 0, width), y: clamp(y, 0, height), zoom });
}

function zoomBy(factor, about = view) {
  const zoom = clamp(view.zoom * factor, 1, 64);
  const kept = (axis) => about[axis] + ((view[axis] - about[axis]) * view.zoom) / zoom;
  if (zoom === 1) moveTo(width / 2, height / 2, 1);
  else moveTo(kept("x"), kept("y"), zoom);
  draw();
}

for (const pane of panes) {
  pane.style.aspectRatio = clamp(width / (height * facts.aspect), 0.5, 4);
  const under = (event) =>
    placement(pane).inverse().transformPoint({ x: event.offsetX, y: event.offsetY });
  const inside = ({ x, y }) => ({ x: clamp(x, 0.5, width - 0.5), y: clamp(y, 0.5, height - 0.5) });
  pane.addEventListener("wheel", (event) => {
    event.preventDefault();
    zoomBy(Math.exp(-event.deltaY / 400), under(event));
  }, { passive: false });
  pane.onpointerdown = (first) => {
    const start = under(first);
    const drawing = first.shiftKey || $("tool").value === "line";
    const divider = ($("split").value / 100) * pane.clientWidth;
    const wiping = pane === $("wipe") && Math.abs(first.offsetX - divider) < 10;
    pane.setPointerCapture(first.pointerId);
    pane.onpointermove = (event) => {
      const now = under(event);
      if (drawing) line = [inside(start), inside(now)];
      else if (wiping) $("split").value = (100 * event.offsetX) / pane.clientWidth;
      else moveTo(view.x + start.x - now.x, view.y + start.y - now.y, view.zoom);
      draw();
    };
  };
  pane.onlostpointercapture = () => (pane.onpointermove = null);
}

for (const id of ["left", "right", "limit"]) {
  $(id).oninput = () => {
    subtract();
    draw();
  };
}
$("split").oninput = draw;
$("zoom-in").onclick = () => zoomBy(1.5);
$("zoom-out").onclick = () => zoomBy(1 / 1.5);
$("reset").onclick = () => zoomBy(0);
window.onresize = draw;
subtract();
draw();
document.body.classList.add("ready");
