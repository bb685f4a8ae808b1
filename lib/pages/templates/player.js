// Skeletons on canvases: the large player, and small loops. clips.py packs what they show.
const { skeleton, clips } = JSON.parse(document.getElementById("pose").textContent);
const ANIMAL_COLOURS = ["#d55e00", "#0072b2", "#8a94a3", "#b8bfc9"];
const UNKNOWN = 65535;
const TICK_MS = 33;

/** The clip with `xy`, flat [poses, animals, nodes, 2] from 0 to 1 or NaN, and its length. Unpacked on first use. */
function unpacked(number) {
  const clip = clips[number];
  if (!clip.xy) {
    const bytes = new DataView(Uint8Array.from(atob(clip.points), (letter) => letter.charCodeAt(0)).buffer);
    clip.xy = Float32Array.from({ length: bytes.byteLength / 2 }, (_, i) => {
      const value = bytes.getUint16(2 * i, true);
      return value === UNKNOWN ? NaN : value / (UNKNOWN - 1);
    });
    clip.poses = clip.xy.length / (clip.animals * skeleton.nodes * 2);
    clip.seconds = clip.poses / clip.rate;
  }
  return clip;
}

/** An animal's nodes as [x, y] in pixels, or null where unknown, gliding from one pose to the next. */
function nodesAt(clip, animal, seconds, size) {
  const time = Math.min(seconds * clip.rate, clip.poses - 1);
  const at = (pose, node, axis) => clip.xy[((pose * clip.animals + animal) * skeleton.nodes + node) * 2 + axis];
  return Array.from({ length: skeleton.nodes }, (_, node) => {
    const point = [0, 1].map((axis) => {
      const [before, after] = [at(Math.floor(time), node, axis), at(Math.ceil(time), node, axis)];
      return size * (before + ((after - before) * (time % 1) || 0));
    });
    return Number.isNaN(point[0]) ? null : point;
  });
}

function drawAnimal(pen, nodes, colour, lineWidth) {
  const trace = (chain) => {
    pen.beginPath();
    for (const node of chain) if (nodes[node]) pen.lineTo(...nodes[node]);
  };
  Object.assign(pen, { fillStyle: colour, strokeStyle: colour, lineWidth, lineJoin: "round", lineCap: "round" });
  for (const [part, opacity] of [[skeleton.trunk, 0.25], [skeleton.head, 0.55]]) {
    pen.globalAlpha = opacity;
    trace(part);
    pen.fill();
  }
  pen.globalAlpha = 1;
  trace(skeleton.spine);
  pen.stroke();
  for (const [node, point] of nodes.entries()) {
    if (!point) continue;
    pen.beginPath();
    pen.arc(...point, lineWidth * (node === skeleton.head[0] ? 2.2 : 1.2), 0, 2 * Math.PI);
    pen.fill();
  }
}

/** Clear the canvas and draw the animals, the first on top. Returns the pen, in CSS pixels. */
function drawClip(canvas, clip, seconds) {
  const size = canvas.clientWidth;
  canvas.width = canvas.height = Math.round(size * devicePixelRatio);
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  for (let animal = clip.animals - 1; animal >= 0; animal--) {
    drawAnimal(pen, nodesAt(clip, animal, seconds, size), ANIMAL_COLOURS[Math.min(animal, 3)], 0.6 + size / 280);
  }
  return pen;
}

function clock(seconds) {
  const tenths = Math.round(seconds * 10);
  return `${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}

function swatch(colour, text) {
  const [item, box] = [document.createElement("span"), document.createElement("span")];
  box.className = "swatch";
  box.style.background = colour;
  item.append(box, text);
  return item;
}

class Player {
  constructor(root) {
    for (const part of ["canvas", "button", "input", "select"]) this[part] = root.querySelector(part);
    Object.assign(this, { root, clip: null, seconds: 0, playing: false });
    this.button.onclick = () => this.setPlaying(!this.playing);
    this.input.oninput = () => {
      this.setPlaying(false);
      if (this.clip) this.seek(this.input.valueAsNumber * this.clip.seconds);
    };
    document.addEventListener("click", (event) => {
      const chosen = event.target.closest("[data-play]");
      if (chosen) this.show(chosen);
    });
    const first = document.querySelector("[data-play]");
    if (first) this.show(first);
  }

  show(element) {
    document.querySelector(".playing")?.classList.remove("playing");
    element.classList.add("playing");
    this.clip = unpacked(element.dataset.play);
    this.root.querySelector(".title").textContent = element.dataset.title ?? "";
    const legend = this.clip.names.map((name, animal) => swatch(ANIMAL_COLOURS[Math.min(animal, 3)], name));
    this.root.querySelector(".legend").replaceChildren(...legend);
    this.setPlaying(true);
    this.seek(0);
  }

  setPlaying(playing) {
    this.playing = playing;
    this.button.textContent = playing ? "Pause" : "Play";
  }

  advance(seconds) {
    if (this.playing && this.clip && inView(this.canvas)) {
      this.seek((this.seconds + seconds * Number(this.select.value)) % this.clip.seconds);
    }
  }

  seek(seconds) {
    this.seconds = seconds;
    this.input.value = seconds / this.clip.seconds;
    this.annotate(drawClip(this.canvas, this.clip, seconds), this.canvas.clientWidth);
  }

  /** The time in the recording, a scale bar, and a frame around the picture while the bout lasts. */
  annotate(pen, size) {
    const { start_s, bout_s, width_cm } = this.clip;
    const now = start_s + this.seconds;
    const bar_cm = [50, 20, 10, 5, 2].find((length) => length < width_cm / 4) ?? 1;
    Object.assign(pen, { fillStyle: "#667085", strokeStyle: "#1c2430", lineWidth: 2, font: "12px sans-serif" });
    pen.fillText(clock(now), 12, 22);
    pen.fillText(`${bar_cm} cm`, 12, size - 20);
    pen.fillRect(12, size - 14, (size * bar_cm) / width_cm, 2);
    if (bout_s[0] <= now && now < bout_s[1]) {
      pen.beginPath();
      pen.roundRect(1, 1, size - 2, size - 2, 7);
      pen.stroke();
    }
  }
}

function inView(element) {
  const box = element.getBoundingClientRect();
  return box.width > 0 && box.bottom > 0 && box.top < innerHeight;
}

const player = document.getElementById("player") && new Player(document.getElementById("player"));
const loops = [...document.querySelectorAll("canvas[data-loop]")];
let lastTick = performance.now();
setInterval(() => {
  const now = performance.now();
  player?.advance((now - lastTick) / 1000);
  for (const canvas of loops.filter(inView)) {
    const clip = unpacked(canvas.dataset.loop);
    drawClip(canvas, clip, (now / 1000) % clip.seconds);
  }
  lastTick = now;
}, TICK_MS);
