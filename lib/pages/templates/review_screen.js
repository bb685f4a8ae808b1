// A recording on a canvas, frame by frame: the server's pictures, with the skeletons of the very same frame over them.
const PICTURE_CHUNK = 30; // frames in one request
const POSE_CHUNK = 300;
const CHUNKS_KEPT = 80;
const byId = (id) => document.getElementById(id);
const clamp = (value, low, high) => Math.max(low, Math.min(value, high));

async function request(call, fields = {}) {
  const response = await fetch(`/api/${call}`, { method: "POST", body: JSON.stringify(fields) }).catch(() => {
    throw new Error("egogat review does not answer. Start it again: all that you accepted is saved.");
  });
  if (!response.ok) throw new Error((await response.json().catch(() => ({}))).error ?? "The server failed; its terminal says why.");
  return response;
}

const ask = async (call, fields) => (await request(call, fields)).json();

/** Runs of frames from the server, of which the latest used are kept. */
class Chunks {
  constructor(length, load) {
    Object.assign(this, { length, load, kept: new Map() });
  }

  /** A promise of the chunk with this frame. Once it has come, the promise has it as `value` too. */
  at(video, frame) {
    const start = frame - (frame % this.length);
    const key = `${video} ${start}`;
    let chunk = this.kept.get(key);
    if (!chunk) {
      chunk = this.load({ video, start, stop: start + this.length });
      chunk.then((value) => (chunk.value = value), () => this.kept.delete(key));
    }
    this.kept.delete(key);
    this.kept.set(key, chunk);
    if (this.kept.size > CHUNKS_KEPT) this.kept.delete(this.kept.keys().next().value);
    return chunk;
  }
}

const poses = new Chunks(POSE_CHUNK, (fields) => ask("poses", fields));
const pictures = new Chunks(PICTURE_CHUNK, async (fields) => {
  const response = await request("pictures", fields);
  const about = JSON.parse(response.headers.get("X-Pictures"));
  const bytes = await response.blob();
  let end = 0;
  return { ...about, jpegs: about.lengths.map((length) => bytes.slice(end, (end += length), "image/jpeg")) };
});

class Viewer {
  /** `decorate(pen, view)` draws on top of each frame. */
  constructor(canvas, decorate) {
    Object.assign(this, { canvas, decorate, frame: 0, isPlaying: false });
  }

  /** Pause, ready to loop over the frames `from` to `to`. `upcoming` is [video, from, to] of what will be shown next. */
  open(recording, from, to, upcoming) {
    this.pause();
    this.shown?.bitmap?.close();
    Object.assign(this, { recording, from, to, shown: null });
    freshPen(this.canvas).fillText("Loading…", 10, 20);
    this.fetchAhead([[recording.id, from, to], ...(upcoming ? [upcoming] : [])]);
  }

  /** One request at a time and in order, so that the server decodes each picture once and a jump need not wait. */
  async fetchAhead(ranges) {
    this.ranges = ranges;
    for (const [video, from, to] of ranges) {
      const last = Math.min(to, from + (CHUNKS_KEPT / 3) * PICTURE_CHUNK);
      for (let frame = from - (from % PICTURE_CHUNK); frame < last && this.ranges === ranges; frame += PICTURE_CHUNK) {
        await Promise.allSettled([poses.at(video, frame), pictures.at(video, frame)]);
      }
    }
  }

  async show(wanted) {
    const { recording } = this;
    const frame = (this.frame = clamp(wanted, 0, recording.frames - 1));
    const [pose, chunk] = await Promise.all([poses.at(recording.id, frame), pictures.at(recording.id, frame)]);
    const jpeg = chunk.jpegs[frame % PICTURE_CHUNK];
    const bitmap = jpeg && (await createImageBitmap(jpeg));
    if (this.frame !== frame || this.recording !== recording) return bitmap?.close();
    this.shown?.bitmap?.close();
    this.shown = { recording, frame, bitmap, size: chunk.size, points: pose.points[frame % POSE_CHUNK] };
    Object.assign(byId("video-warning"), { hidden: !chunk.warning, textContent: chunk.warning ?? "" });
    this.draw();
  }

  draw() {
    if (!this.shown) return;
    const { recording, frame, bitmap, size, points } = this.shown;
    const pen = freshPen(this.canvas);
    const [[left, top], [right, bottom]] = (byId("zoom").checked && this.closeUp()) || (size ? [[0, 0], size] : recording.extent);
    const { clientWidth, clientHeight } = this.canvas;
    const scale = Math.min(clientWidth / (right - left || 1), clientHeight / (bottom - top || 1));
    this.view = { scale, x: (clientWidth - scale * (left + right)) / 2, y: (clientHeight - scale * (top + bottom)) / 2 };
    if (bitmap) pen.drawImage(bitmap, this.view.x, this.view.y, scale * size[0], scale * size[1]);
    const animals = recording.animals.map(([, name], index) => ({ name, points: points[index] }));
    drawSkeletons(pen, { nodes: recording.nodes, animals, landmarks: this.recording.landmarks }, this.view, 1.6);
    byId("now").textContent = `${clock(frame / recording.fps)}, frame ${frame}`;
    this.decorate(pen, this.view);
  }

  /** Two corners around the animals in those frames of `stretch` that have come, or null if they are never seen. */
  closeUp() {
    const points = [];
    const { start, stop } = this.stretch;
    for (let frame = start; frame < stop; frame += Math.ceil((stop - start) / 30)) {
      points.push(...(poses.at(this.recording.id, frame).value?.points[frame % POSE_CHUNK] ?? []).flat().filter(isKnown));
    }
    const corner = (extreme, margin) => [0, 1].map((axis) => extreme(...points.map((point) => point[axis])) + margin);
    const margin = this.recording.bodyLength / 2;
    return points.length ? [corner(Math.min, -margin), corner(Math.max, margin)] : null;
  }

  pause() {
    this.isPlaying = this.run = false;
  }

  /** In real time, leaving out frames if the browser is slow, and waiting if the server is. */
  async play() {
    const run = (this.run = {});
    this.isPlaying = true;
    let position = this.frame;
    let before = performance.now();
    while (this.run === run) {
      const seconds = Math.min(performance.now() - before, 100) / 1000;
      before = performance.now();
      position += seconds * this.recording.fps * Number(byId("speed").value);
      if (position >= this.to || position < this.from) position = this.from;
      const frame = Math.floor(position);
      if (frame !== this.frame) await this.show(frame);
      if (frame + PICTURE_CHUNK < this.to) pictures.at(this.recording.id, frame + PICTURE_CHUNK);
      await new Promise(requestAnimationFrame);
    }
  }

  /** Where a click fell, in the video's pixels. */
  pointOf({ offsetX, offsetY }) {
    return [(offsetX - this.view.x) / this.view.scale, (offsetY - this.view.y) / this.view.scale];
  }
}
