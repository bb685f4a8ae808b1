// Skeletons on canvases: on any canvas, in small loops, and in the player. page.py packs the clips.
const { skeleton, clips } = JSON.parse(document.getElementById("pose").textContent);
const ANIMAL_COLOURS = ["#d55e00", "#0072b2", "#009e73", "#cc79a7", "#8a94a3"];
const [INK, MUTED, FAINT, WARN] = ["#1c2430", "#667085", "#e4e7ec", "#a84300"];
const MIN_VIEW_BODIES = 2.5; // a view is at least this many body lengths wide
const TICK_MS = 33;

const animalColour = (index) => ANIMAL_COLOURS[Math.min(index, ANIMAL_COLOURS.length - 1)];
const isKnown = (point) => Number.isFinite(point?.[0]);

/** A moment of a recording, as minutes:seconds. */
function clock(seconds) {
  const tenths = Math.round(seconds * 10);
  return `${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}

function swatch(colour, text) {
  const box = element("span", { className: "swatch" });
  box.style.background = colour;
  return element("span", {}, box, text);
}

/** Clear a canvas, make it as sharp as the screen, and return its pen, which draws in CSS pixels. */
function freshPen(canvas) {
  canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
  canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "12px sans-serif";
  return pen;
}

/**
 * Draw landmarks and animals over whatever the canvas holds, the first animal on top, and name those that are not tracked.
 * `nodes` are names. An animal is { points, name?, colour? }, with [x, y] or null for each node.
 * A landmark is { name, points, radius }. A position p is drawn at p * view.scale + [view.x, view.y].
 */
function drawSkeletons(pen, { nodes, animals, landmarks = [] }, view, lineWidth = 2) {
  const place = (point) => (isKnown(point) ? [point[0] * view.scale + view.x, point[1] * view.scale + view.y] : null);
  pen.save();
  Object.assign(pen, { lineJoin: "round", lineCap: "round" });
  for (const { name, points, radius } of landmarks) drawLandmark(pen, name, points.map(place), radius * view.scale);
  const coloured = animals.map((animal, index) => ({ colour: animalColour(index), ...animal }));
  for (const { points, colour } of coloured.toReversed()) drawAnimal(pen, nodes, points.map(place), colour, lineWidth);
  for (const [line, { name, colour }] of coloured.filter(({ points }) => !points.some(isKnown)).entries()) {
    const text = name ? `${name}: not tracked` : "not tracked";
    Object.assign(pen, { fillStyle: colour, strokeStyle: "#fff", lineWidth: 3 });
    pen.strokeText(text, 10, 38 + 16 * line);
    pen.fillText(text, 10, 38 + 16 * line);
  }
  pen.restore();
}

function drawLandmark(pen, name, corners, radius) {
  Object.assign(pen, { fillStyle: "#8c6d3126", strokeStyle: "#8c6d31", lineWidth: 1.2 });
  pen.beginPath();
  if (corners.length === 1) pen.arc(...corners[0], Math.max(radius || 0, 4), 0, 2 * Math.PI);
  else for (const corner of corners) pen.lineTo(...corner);
  pen.closePath();
  pen.fill();
  pen.stroke();
  pen.fillStyle = "#8c6d31";
  pen.fillText(name, corners[0][0] + 7, corners[0][1] - 7);
}

function drawAnimal(pen, nodes, points, colour, lineWidth) {
  const trace = (chain) => {
    pen.beginPath();
    for (const point of chain.map((node) => points[nodes.indexOf(node)])) if (point) pen.lineTo(...point);
  };
  Object.assign(pen, { fillStyle: colour, strokeStyle: colour, lineWidth });
  for (const [part, opacity] of [[skeleton.trunk, 0.25], [skeleton.head, 0.55]]) {
    pen.globalAlpha = opacity;
    trace(part);
    pen.fill();
  }
  pen.globalAlpha = 1;
  trace(skeleton.spine);
  pen.stroke();
  for (const [node, point] of points.entries()) {
    if (!point) continue;
    pen.beginPath();
    pen.arc(...point, lineWidth * (nodes[node] === "nose" ? 2.2 : 1.2), 0, 2 * Math.PI);
    pen.fill();
  }
}

/** Give a clip `xy`, flat [animals, nodes, 2, poses] in cm or NaN, and its end. This undoes `_compress` of page.py. */
async function unpack(clip) {
  const packed = new Response(Uint8Array.from(atob(clip.points), (letter) => letter.charCodeAt(0)));
  const bytes = new Uint8Array(await new Response(packed.body.pipeThrough(new DecompressionStream("deflate"))).arrayBuffer());
  const xy = new Float32Array(bytes.length / 2);
  const poses = xy.length / (clip.animals * clip.nodes.length * 2);
  for (let row = 0; row * poses < xy.length; row++) {
    let units = 0;
    for (let i = row * poses; i < (row + 1) * poses; i++) {
      const code = bytes[i] + 256 * bytes[xy.length + i];
      units += code % 2 ? (code - 1) / 2 : -code / 2;
      xy[i] = code ? clip.middle_cm[row % 2] + units * clip.unit_cm : NaN;
    }
  }
  return Object.assign(clip, { xy, poses, stop_s: clip.start_s + poses / clip.rate });
}

/** An animal's points at a moment, gliding from one pose to the next. */
function pointsAt(clip, animal, seconds) {
  const time = Math.max(Math.min((seconds - clip.start_s) * clip.rate, clip.poses - 1), 0);
  return clip.nodes.map((_, node) =>
    [0, 1].map((axis) => {
      const row = ((animal * clip.nodes.length + node) * 2 + axis) * clip.poses;
      const before = clip.xy[row + Math.floor(time)];
      return before + ((clip.xy[row + Math.ceil(time)] - before) * (time % 1) || 0);
    }),
  );
}

/** A stretch of a clip, ready to draw. `Player.play` lists the options. */
async function excerpt(number, options = {}) {
  const clip = await (clips[number].unpacked ??= unpack(clips[number]));
  const everyone = Array.from({ length: clip.animals }, (_, animal) => animal);
  const { title = "", mark = clip.bout_s, margin_s = Infinity, first = [], lanes = [] } = options;
  const from = Math.max(mark[0] - margin_s, clip.start_s);
  const to = Math.max(Math.min(mark[1] + margin_s, clip.stop_s), from + 1 / clip.rate);
  const order = [...new Set([...first, ...everyone])];
  const view = squareView(clip, first.length ? first : everyone, from, to);
  return { number, options, clip, title, mark, from, to, order, lanes, view };
}

/** A square, in cm, around these animals' known points and the landmark that they come nearest to. */
function squareView(clip, animals, from, to) {
  const low = [Infinity, Infinity];
  const high = [-Infinity, -Infinity];
  const include = (point) => {
    for (const axis of [0, 1]) {
      low[axis] = Math.min(low[axis], point[axis]);
      high[axis] = Math.max(high[axis], point[axis]);
    }
  };
  for (let seconds = from; seconds < to; seconds += Math.max(1 / clip.rate, (to - from) / 1000)) {
    for (const animal of animals) pointsAt(clip, animal, seconds).filter(isKnown).forEach(include);
  }
  if (low[0] > high[0]) include(clip.middle_cm);
  const distance = ([x, y]) => Math.hypot(x - (low[0] + high[0]) / 2, y - (low[1] + high[1]) / 2);
  const corners = clip.landmarks.flatMap((landmark) => landmark.points).sort((a, b) => distance(a) - distance(b));
  corners.slice(0, 1).forEach(include);
  const width = Math.max(1.2 * (high[0] - low[0]), 1.2 * (high[1] - low[1]), MIN_VIEW_BODIES * clip.body_cm);
  return { left: (low[0] + high[0] - width) / 2, top: (low[1] + high[1] - width) / 2, width };
}

/** One moment of an excerpt. A bar along the bottom shows the marked stretch, and a frame surrounds the picture during it. */
function drawExcerpt(canvas, { clip, order, view, mark, from, to }, seconds) {
  const pen = freshPen(canvas);
  const size = canvas.clientWidth;
  const scale = size / view.width;
  const animals = order.map((animal) => ({ points: pointsAt(clip, animal, seconds), name: clip.names[animal] }));
  const scene = { nodes: clip.nodes, animals, landmarks: clip.landmarks };
  drawSkeletons(pen, scene, { scale, x: -view.left * scale, y: -view.top * scale }, 0.6 + size / 280);
  const x = (time) => (size * (time - from)) / (to - from);
  Object.assign(pen, { fillStyle: "#b8bfc9", strokeStyle: INK, lineWidth: 2 });
  pen.fillRect(x(mark[0]), size - 7, Math.max(x(mark[1]) - x(mark[0]), 2), 5);
  pen.fillStyle = INK;
  pen.fillRect(x(seconds) - 1, size - 10, 2, 10);
  if (mark[0] <= seconds && seconds < mark[1]) {
    pen.beginPath();
    pen.roundRect(1, 1, size - 2, size - 2, 7);
    pen.stroke();
  }
  return pen;
}

/** A strip of time from `from` to `to` seconds. Each layer is { colour, spans }, and later ones lie on top. */
function drawLane(canvas, layers, from, to) {
  const pen = freshPen(canvas);
  const scale = canvas.clientWidth / (to - from);
  for (const { colour, spans } of layers) {
    pen.fillStyle = colour;
    for (const [start, stop] of spans) pen.fillRect((start - from) * scale, 0, Math.max((stop - start) * scale, 1), canvas.clientHeight);
  }
}

const stillOf = ({ mark, to }) => (mark[0] + Math.min(mark[1], to)) / 2;

class Player {
  constructor(root) {
    this.root = root;
    this.excerpt = null;
    this.seconds = 0;
    this.part(".pause").onclick = () => this.setPlaying(!this.playing);
    this.part(".enlarge").onclick = () => this.excerpt && enlarge(this.excerpt.number, this.excerpt.options);
    this.part("input").oninput = ({ target }) => {
      this.setPlaying(false);
      if (this.excerpt) this.seek(this.excerpt.from + target.valueAsNumber * (this.excerpt.to - this.excerpt.from));
    };
  }

  part(selector) {
    return this.root.querySelector(selector);
  }

  /**
   * Play a clip, by its number. The options are a `title`; `mark`, the [start, stop] in seconds to mark, by default the
   * clip's own; `margin_s`, how much to play on each side of it; `first`, the positions of the animals that get the first
   * colours and the view; and `lanes`, each { name, layers } as `drawLane` takes them.
   */
  async play(number, options) {
    const pending = (this.pending = excerpt(number, options));
    const chosen = await pending;
    if (pending !== this.pending) return;
    this.excerpt = chosen;
    const { title, clip, order, lanes } = chosen;
    this.part(".title").textContent = title;
    const legend = order.map((animal, index) => (clip.names[animal] ? swatch(animalColour(index), clip.names[animal]) : ""));
    this.part(".legend").replaceChildren(...legend);
    this.part(".lanes").replaceChildren(...lanes.map(({ name }) => element("div", {}, name, element("canvas"))));
    this.setPlaying(!prefersStill);
    this.seek(prefersStill ? stillOf(chosen) : chosen.from);
  }

  setPlaying(playing) {
    this.playing = playing;
    this.part(".pause").textContent = playing ? "Pause" : "Play";
  }

  advance(seconds) {
    if (!this.playing || !inView(this.root)) return;
    const { from, to } = this.excerpt;
    this.seek(from + ((this.seconds - from + seconds * Number(this.part("select").value)) % (to - from)));
  }

  seek(seconds) {
    const { from, to, lanes, view } = this.excerpt;
    const canvas = this.part("canvas");
    this.seconds = seconds;
    this.part("input").value = (seconds - from) / (to - from);
    const pen = drawExcerpt(canvas, this.excerpt, seconds);
    const size = canvas.clientWidth;
    const bar_cm = [50, 20, 10, 5, 2].find((length) => length < view.width / 4) ?? 1;
    pen.fillStyle = MUTED;
    pen.fillText(clock(seconds), 10, 20);
    pen.fillText(`${bar_cm} cm`, 10, size - 26);
    pen.fillRect(10, size - 20, (size * bar_cm) / view.width, 2);
    const now = { colour: WARN, spans: [[seconds, seconds + (to - from) / 200]] };
    for (const [index, lane] of this.root.querySelectorAll(".lanes canvas").entries()) {
      drawLane(lane, [...lanes[index].layers, now], from, to);
    }
  }
}

function inView(node) {
  const box = node.getBoundingClientRect();
  return box.width > 0 && box.bottom > 0 && box.top < innerHeight;
}

const prefersStill = matchMedia("(prefers-reduced-motion)").matches;
const dialog = document.getElementById("enlarged");
const largePlayer = new Player(dialog.querySelector(".player"));
const player = document.getElementById("player") && new Player(document.getElementById("player"));
dialog.onclick = ({ target }) => target === dialog && dialog.close();

function enlarge(number, options) {
  if (!dialog.open) dialog.showModal();
  return largePlayer.play(number, options);
}

/** Play a clip where the reader can see it: in the page's player, or over the page on a phone or without one. */
function watch(number, options) {
  if (!player || isPhone()) return enlarge(number, options);
  return player.play(number, options).then(() => player.root.scrollIntoView({ block: "nearest" }));
}

const loops = [];
let loopsArePlaying = !prefersStill;
let loopSeconds = 0;

function drawStills() {
  for (const [canvas, loop] of loops) drawExcerpt(canvas, loop, stillOf(loop));
}

function nameLoopButtons() {
  for (const button of document.querySelectorAll(".pause-loops")) button.textContent = loopsArePlaying ? "Pause clips" : "Play clips";
}

const loopsAreReady = Promise.all(
  [...document.querySelectorAll("canvas[data-loop]")].map(async (canvas) => loops.push([canvas, await excerpt(canvas.dataset.loop)])),
).then(drawStills);
nameLoopButtons();

document.addEventListener("click", ({ target }) => {
  const chosen = target.closest("[data-play]");
  if (chosen) watch(chosen.dataset.play, { title: chosen.dataset.title });
  if (target.matches(".pause-loops")) {
    loopsArePlaying = !loopsArePlaying;
    nameLoopButtons();
  }
});

addEventListener("beforeprint", () => {
  drawStills();
  if (player?.excerpt) player.seek(stillOf(player.excerpt));
});

let lastTick = performance.now();
setInterval(() => {
  const seconds = (performance.now() - lastTick) / 1000;
  lastTick = performance.now();
  if (matchMedia("print").matches) return;
  (dialog.open ? largePlayer : player)?.advance(seconds);
  if (!loopsArePlaying || dialog.open) return;
  loopSeconds += seconds;
  for (const [canvas, loop] of loops.filter(([canvas]) => inView(canvas))) {
    drawExcerpt(canvas, loop, loop.from + (loopSeconds % (loop.to - loop.from)));
  }
}, TICK_MS);
