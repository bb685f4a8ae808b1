// The review: a list of stretches, and a draft of what the present one holds. A lane is one behaviour of one pair.
const CONTEXT_S = 1.5; // shown on each side of the stretch
const NEW_BOUT_S = 1;
const GRIP_PX = 6;
const COLOURS = { draft: "#009e73", label: INK, predicted: "#e69f00", probability: "#56b4e9" };
const BLIND_LISTS = ["random", "order"]; // the model has no part in these, so they count in its score
const REASONS = {
  instructive: "The model is unsure of ACTION here.",
  predicted: "The model found ACTION here.",
  false: "The model found ACTION here, and the labels have none.",
  missed: "The labels have ACTION here, and the model found none.",
};

const viewer = new Viewer(byId("picture"), decorate);
let list = { kind: "", items: [], position: 0 };
let recording = null;
// { start, stop, animals, action, lanes, bouts, typed }. A bout is { lane (a position), start, stop, isSelected }.
// `typed` has each new behaviour as [action, kind], and passes from draft to draft.
let draft = null;
let edits = []; // the earlier drafts of this stretch
const saved = []; // this tab's decisions, to undo
let clicks = [];
let lastAction = null;

const isBlind = () => BLIND_LISTS.includes(list.kind);
const overlaps = ([start, stop], from, to) => start < to && from < stop;
const time = (frame) => clock(frame / recording.fps);
const nameOf = (animal) => recording.animals.find(([number]) => number === animal)[1];
const actions = () => [...new Set(draft.lanes.map((lane) => lane.action))];
const isInside = (bout) => draft.lanes[bout.lane].isVouched && overlaps([bout.start, bout.stop], draft.start, draft.stop);
const inside = () => draft.bouts.filter(isInside).sort((a, b) => a.start - b.start || a.lane - b.lane);
const clipped = (bout) => [Math.max(bout.start, draft.start), Math.min(bout.stop, draft.stop)];
const selected = () => inside().find((bout) => bout.isSelected);

function who({ pair, kind }) {
  return kind === "self" ? nameOf(pair[0]) : pair.map(nameOf).join(kind === "directed" ? " → " : " + ");
}

/** The parts of `spans` that lie outside all of `holes`. */
function without(spans, holes) {
  let left = spans;
  for (const [from, to] of holes) {
    const parts = left.flatMap(([start, stop]) => [[start, Math.min(stop, from)], [Math.max(start, to), stop]]);
    left = parts.filter(([start, stop]) => start < stop);
  }
  return left;
}

function withContext({ start, stop }, { fps, frames }) {
  const margin = Math.round(CONTEXT_S * fps);
  return [Math.max(start - margin, 0), Math.min(stop + margin, frames)];
}

// What the user does waits its turn, so that quick keys act on the stretch that they were meant for.
let turn = Promise.resolve();
function act(action) {
  turn = turn.then(() => tell("")).then(action).catch((error) => tell(error.message));
  return turn;
}

function tell(text) {
  Object.assign(byId("message"), { textContent: text, hidden: !text });
}

// The list

async function loadOverview() {
  const overview = await ask("overview");
  const fill = (id, options) => {
    const { value } = byId(id);
    byId(id).replaceChildren(...options.map(([key, text]) => new Option(text, key, false, String(key) === value)));
  };
  fill("list-action", overview.predicted.map((action) => [action, action]));
  fill("list-recording", overview.recordings.map(({ id, name }) => [id, name]));
  for (const option of document.querySelectorAll("[data-needs-model]")) option.disabled = !overview.predicted.length;
  if (byId("list").selectedOptions[0].disabled) byId("list").value = "random";
  const score = overview.score === null ? "no held-out score yet" : `held-out score ${overview.score.toFixed(3)}`;
  byId("totals").textContent = `${clock(overview.reviewedSeconds)} reviewed; ${score}`;
}

async function loadList() {
  const kind = byId("list").value;
  byId("list-action").hidden = !["predicted", "false", "missed"].includes(kind);
  byId("list-recording").hidden = kind !== "order";
  const video = Number(byId("list-recording").value);
  const items = await ask("suggestions", { kind, action: byId("list-action").value, video });
  list = { kind, items, position: 0 };
  if (items.length) return openStretch(items[0]);
  viewer.pause();
  if (kind === "order") {
    await openStretch({ video, start: 0, stop: 1, animals: null }, 0);
    return tell("All of this recording is scored. Click its timeline to look at any part.");
  }
  draft = null;
  edits = [];
  byId("desk").hidden = true;
  tell("This list is empty. Choose another.");
}

function goTo(position) {
  if (position >= list.items.length) return loadList();
  list.position = Math.max(position, 0);
  return openStretch(list.items[list.position]);
}

/** The draft begins as the labels where there are any, and elsewhere as the predictions. `around` moves it to a frame. */
async function openStretch(item, around) {
  recording = await ask("recording", { video: item.video });
  let { start, stop } = item;
  if (around !== undefined) {
    const length = Math.max(stop - start, Math.round(4 * recording.fps));
    start = clamp(around - (length >> 1), recording.window[0], recording.window[1] - length);
    stop = Math.min(start + length, recording.window[1]);
  }
  const animals = item.animals ?? recording.animals.slice(0, 2).map(([number]) => number);
  const lanes = recording.lanes.filter((lane) => lane.pair.every((animal) => animals.includes(animal)));
  // Vouching for more behaviours at the model's prompting would take time that was scored out of its score.
  const isScored = (lane) => lane.watched.some((span) => overlaps(span, start, stop));
  const keepsScore = ["false", "missed", "reviewed"].includes(list.kind) && lanes.some(isScored);
  for (const lane of lanes) lane.isVouched = !keepsScore || isScored(lane);
  const bouts = boutsOf(lanes, (lane) => [...lane.labels, ...(isBlind() ? [] : without(lane.predicted, lane.watched))]);
  const reason = around === undefined ? item.action : "";
  draft = { start, stop, animals, lanes, bouts, typed: draft?.typed ?? [], action: reason };
  for (const [action, kind] of draft.typed) addLanes(action, kind);
  join();
  select(inside().find((bout) => lanes[bout.lane].action === item.action) ?? inside()[0]);
  edits = [];
  byId("desk").hidden = false;
  byId("new-behaviour").open ||= !draft.lanes.length;
  const next = list.items[list.position + 1];
  const upcoming = next && [next.video, ...withContext(next, { ...recording, frames: Infinity })];
  viewer.open(recording, ...withContext(draft, recording), upcoming);
  render();
  await viewer.show(prefersStill ? start : viewer.from);
  if (!prefersStill) play();
}

function play() {
  viewer.play().catch((error) => {
    viewer.pause();
    tell(error.message);
  });
}

async function save() {
  const spansOf = (lane) => inside().filter((bout) => draft.lanes[bout.lane] === lane).map(clipped);
  const vouched = draft.lanes.filter((lane) => lane.isVouched);
  const lanes = vouched.map((lane) => ({ pair: lane.pair, action: lane.action, kind: lane.kind, bouts: spansOf(lane) }));
  const place = { video: recording.id, start: draft.start };
  const { number } = await ask("decide", { ...place, stop: draft.stop, isChosenByModel: !isBlind(), lanes });
  saved.push({ number, place, draft, edits, list, position: list.position });
  await goTo(list.position + 1);
  await loadOverview();
}

async function undo() {
  if (edits.length) {
    draft = edits.pop();
    return render();
  }
  const last = saved.at(-1);
  if (!last) return tell("Nothing to undo in this tab. Earlier decisions are under “what was reviewed”.");
  await ask("undo", { number: last.number, ...last.place });
  saved.pop();
  list = Object.assign(last.list, { position: last.position });
  byId("list").value = list.kind;
  await openStretch({ ...last.draft, video: last.place.video });
  ({ draft, edits } = last);
  render();
  await loadOverview();
}

// The draft

function boutsOf(lanes, spansOf) {
  return lanes.flatMap((lane, index) => spansOf(lane).map(([start, stop]) => ({ lane: index, start, stop })));
}

function edit(change) {
  edits.push(structuredClone(draft));
  change();
  join();
  render();
}

function select(chosen) {
  for (const bout of draft.bouts) bout.isSelected = bout === chosen;
}

function choose(bout) {
  select(bout);
  render();
}

/** Bouts of one lane that overlap become one. */
function join() {
  const joined = [];
  for (const bout of draft.bouts.toSorted((a, b) => a.lane - b.lane || a.start - b.start)) {
    const last = joined.at(-1);
    if (last?.lane !== bout.lane || last.stop < bout.start) joined.push(bout);
    else Object.assign(last, { stop: Math.max(last.stop, bout.stop), isSelected: last.isSelected || bout.isSelected });
  }
  draft.bouts = joined;
}

/** The lane's position, after making it if the recording does not list it. */
function laneFor(action, kind, pair) {
  const spelt = (animals) => String(kind === "undirected" ? animals.toSorted() : animals);
  const index = draft.lanes.findIndex((lane) => lane.action === action && spelt(lane.pair) === spelt(pair));
  if (index >= 0) return index;
  return draft.lanes.push({ action, kind, pair, watched: [], labels: [], predicted: [], row: null, isVouched: true }) - 1;
}

function addLanes(action, kind) {
  for (const agent of draft.animals) {
    for (const target of draft.animals) if ((agent === target) === (kind === "self")) laneFor(action, kind, [agent, target]);
  }
}

function moveToLane(bout, lane) {
  [bout.start, bout.stop] = clipped(bout);
  bout.lane = lane;
  draft.lanes[lane].isVouched = true;
}

/** An edge that leaves the stretch takes the stretch with it. */
function include(edge) {
  draft.start = Math.min(draft.start, edge);
  draft.stop = Math.max(draft.stop, edge);
}

function moveEdge(bout, side, frame) {
  const [first, last] = recording.window;
  const length = Math.round(NEW_BOUT_S * recording.fps);
  if (side === "start") {
    bout.start = clamp(frame, first, last - 1);
    if (bout.stop <= bout.start) bout.stop = Math.min(bout.start + length, last);
  } else {
    bout.stop = clamp(frame, first + 1, last);
    if (bout.start >= bout.stop) bout.start = Math.max(bout.stop - length, first);
  }
  include(bout[side]);
  if (!isInside(bout)) [bout.start, bout.stop].forEach(include);
}

function addBout(lane, start, stop) {
  const bout = { lane, start: clamp(start, draft.start, draft.stop - 1), stop: 0 };
  bout.stop = clamp(stop ?? bout.start + Math.round(NEW_BOUT_S * recording.fps), bout.start + 1, draft.stop);
  draft.lanes[lane].isVouched = true;
  draft.bouts.push(bout);
  lastAction = draft.lanes[lane].action;
  select(bout);
}

/** Move the chosen bout to this lane; with none chosen, add one there. */
function putInLane(lane) {
  const bout = selected();
  lastAction = draft.lanes[lane].action;
  edit(() => (bout ? moveToLane(bout, lane) : addBout(lane, viewer.frame)));
}

/** The same by a behaviour's name, keeping who acts. */
function callIt(action) {
  const agent = draft.lanes[selected()?.lane]?.pair[0];
  const own = draft.lanes.filter((lane) => lane.action === action);
  if (own.length) putInLane(draft.lanes.indexOf(own.find(({ pair }) => pair[0] === agent) ?? own[0]));
}

function swap(bout) {
  const { action, kind, pair } = draft.lanes[bout.lane];
  const other = draft.animals.find((animal) => animal !== pair[0]);
  if (kind === "undirected" || other === undefined) return tell(`Nobody else can be the one who does ${action}.`);
  edit(() => moveToLane(bout, laneFor(action, kind, [other, kind === "self" ? other : pair[0]])));
}

function step(frames) {
  viewer.pause();
  return viewer.show(clamp(viewer.frame + frames, viewer.from, viewer.to - 1));
}

function selectNext(direction) {
  const bouts = [...inside(), undefined];
  choose(bouts.at((bouts.indexOf(selected()) + direction) % bouts.length));
}

function reject(bouts) {
  edit(() => {
    draft.bouts = draft.bouts.filter((bout) => !bouts.includes(bout));
    select(inside()[0]);
  });
}

function acceptNothing() {
  reject(inside());
  return save();
}

function addHere() {
  select(undefined);
  callIt(actions().includes(lastAction) ? lastAction : actions()[0]);
}

function takePredictions() {
  if (isBlind()) return;
  edit(() => {
    draft.bouts = boutsOf(draft.lanes, (lane) => lane.predicted);
    select(inside()[0]);
  });
}

const onSelected = (change) => () => (selected() ? change(selected()) : tell("Choose a bout first."));
const COMMANDS = {
  play: [[" "], () => (viewer.isPlaying ? viewer.pause() : play())],
  earlier: [["ArrowLeft"], (event) => step(event.shiftKey ? -10 : -1)],
  later: [["ArrowRight"], (event) => step(event.shiftKey ? 10 : 1)],
  previous: [["ArrowUp"], () => selectNext(-1)],
  next: [["ArrowDown"], () => selectNext(1)],
  accept: [["Enter"], save],
  nothing: [["n"], acceptNothing],
  skip: [["s"], () => goTo(list.position + 1)],
  back: [["b"], () => goTo(list.position - 1)],
  undo: [["u"], undo],
  add: [["a"], addHere],
  reject: [["x", "Delete", "Backspace"], onSelected((bout) => reject([bout]))],
  swap: [["w"], onSelected(swap)],
  start: [["i"], onSelected((bout) => edit(() => moveEdge(bout, "start", viewer.frame)))],
  stop: [["o"], onSelected((bout) => edit(() => moveEdge(bout, "stop", viewer.frame + 1)))],
  predictions: [["p"], takePredictions],
};

document.addEventListener("keydown", (event) => {
  const isUndo = (event.ctrlKey || event.metaKey) && event.key === "z";
  const isTyping = event.target.matches("select, input:not([type=checkbox])");
  const isPressing = [" ", "Enter"].includes(event.key) && event.target.matches("button, summary, input");
  if (isTyping || isPressing || (!isUndo && (event.ctrlKey || event.metaKey || event.altKey))) return;
  const key = isUndo ? "u" : event.key.length === 1 ? event.key.toLowerCase() : event.key;
  const command = Object.values(COMMANDS).find(([keys]) => keys.includes(key))?.[1];
  const run = /^[1-9]$/.test(key) ? () => callIt(actions()[key - 1]) : command;
  if (!run) return;
  event.preventDefault();
  if (event.repeat && !key.startsWith("Arrow")) return; // a key that is held must not accept stretches unseen
  act(() => (draft || key === "u") && run(event));
});

// After a click the keys belong to the review again, not to what was clicked.
document.addEventListener("click", (event) => {
  const control = event.target.closest("button, summary, input[type=checkbox]");
  if (control?.dataset.command) act(() => COMMANDS[control.dataset.command][1](event));
  if (event.detail || event.pointerType) control?.blur();
});
for (const choice of document.querySelectorAll("nav select, #speed")) {
  choice.onchange = () => {
    choice.blur();
    if (choice.id !== "speed") act(loadList);
  };
}

// What is shown

function render() {
  [viewer.from, viewer.to] = withContext(draft, recording);
  viewer.stretch = draft;
  const place = list.items.length ? ` (${list.position + 1} of ${list.items.length})` : "";
  byId("stretch").textContent = recording.name;
  byId("place").textContent = `${time(draft.start)} to ${time(draft.stop)}${place}`;
  const reason = draft.action ? REASONS[list.kind].replace("ACTION", () => draft.action) : "";
  const use = isBlind()
    ? "Predictions are hidden, so this stretch also counts in the score."
    : "What you change here trains the model, and stays out of its score.";
  byId("reason").textContent = `${reason} ${use}`;
  byId("legend").replaceChildren(...recording.animals.map(([, name], index) => swatch(animalColour(index), name)));
  const key = { draft: "to be accepted", label: "labelled" };
  if (!isBlind()) Object.assign(key, { predicted: "predicted", probability: "probability, with its threshold halfway up" });
  byId("key").replaceChildren(...Object.entries(key).map(([part, text]) => swatch(COLOURS[part], text)));
  document.querySelector("[data-command=predictions]").hidden = isBlind();
  renderStatement();
  byId("lanes").replaceChildren(...draft.lanes.map(laneRow));
  const remove = (name) => element("button", { onclick: () => act(() => saveLandmark(name, [], 0)) }, `Remove ${name}`);
  byId("clicked").replaceChildren(...recording.landmarks.filter((one) => one.isClicked).map(({ name }) => remove(name)));
  viewer.draw();
}

function renderStatement() {
  const bouts = inside();
  const row = (bout) => {
    const lane = draft.lanes[bout.lane];
    const text = `${who(lane)}, ${clipped(bout).map(time).join("\u00a0to\u00a0")}`;
    const onclick = () => act(() => choose(bout.isSelected ? undefined : bout));
    const ariaPressed = String(Boolean(bout.isSelected));
    return element("li", {}, element("button", { ariaPressed, onclick }, element("b", {}, lane.action), " ", text));
  };
  byId("bouts").replaceChildren(...bouts.map(row));
  const named = (lanes) => {
    const isWhole = (action) => draft.lanes.every((lane) => lane.action !== action || lanes.includes(lane));
    return [...new Set(lanes.map((lane) => (isWhole(lane.action) ? lane.action : `${lane.action} (${who(lane)})`)))].join(", ");
  };
  const vouched = draft.lanes.filter((lane) => lane.isVouched);
  const unsaid = draft.lanes.filter((lane) => !lane.isVouched);
  const animals = draft.animals.map(nameOf).join(" or ");
  const absent = `${bouts.length ? "and no other" : "no"} ${named(vouched)} by ${animals}.`;
  byId("absent").textContent = vouched.length ? absent : "nothing yet: add a behaviour, or tick one.";
  const hasLane = (action, agent) => draft.lanes.some((lane) => lane.action === action && lane.pair[0] === agent);
  const isListed = ({ action, kind }) => kind === "undirected" || draft.animals.every((agent) => hasLane(action, agent));
  const unlisted = draft.lanes.filter((lane) => !isListed(lane)).map((lane) => `${lane.action} by the other animal`);
  const others = recording.animals.length > draft.animals.length ? ["what involves another animal"] : [];
  const silent = [named(unsaid), ...unlisted, ...others].filter(Boolean).join(", ");
  byId("unsaid").textContent = silent && `It says nothing of ${silent}.`;
}

function laneRow(lane, index) {
  const toggle = () => act(() => edit(() => (draft.lanes[index].isVouched = !lane.isVouched)));
  const ariaLabel = `Vouch for ${lane.action}, ${who(lane)}`;
  const tick = element("input", { type: "checkbox", checked: lane.isVouched, ariaLabel, onchange: toggle });
  const onclick = () => act(() => putInLane(index));
  const number = element("button", { title: "Put the chosen bout here", onclick }, actions().indexOf(lane.action) + 1);
  const title = element("span", {}, element("b", {}, lane.action), " ", element("span", { className: "muted" }, who(lane)));
  const canvas = element("canvas", { onpointerdown: (event) => drag(event, index) });
  return element("div", { className: "lane" }, element("span", {}, tick, number, title), canvas);
}

/** A click moves there and chooses the bout. A drag moves the edge that it began at, or else makes a bout. */
function drag(down, lane) {
  const canvas = down.target;
  const { from, to } = viewer;
  const scale = canvas.clientWidth / (to - from);
  const frameOf = (event) => clamp(Math.round(from + event.offsetX / scale), from, to);
  const first = frameOf(down);
  const own = inside().filter((bout) => bout.lane === lane);
  const edges = own.flatMap((bout) => ["start", "stop"].map((side) => [bout, side]));
  const grip = edges.find(([bout, side]) => Math.abs(bout[side] - first) * scale < GRIP_PX);
  viewer.pause();
  canvas.setPointerCapture(down.pointerId);
  canvas.onpointermove = (event) => viewer.show(frameOf(event));
  canvas.onpointercancel = () => (canvas.onpointermove = null);
  canvas.onpointerup = (up) => act(() => {
    const last = frameOf(up);
    if (Math.abs(last - first) * scale < GRIP_PX) {
      choose(own.find((bout) => bout.start <= first && first < bout.stop));
    } else if (grip) {
      select(grip[0]);
      edit(() => moveEdge(...grip, last));
    } else {
      const span = [first, last].map((frame) => clamp(frame, ...recording.window)).sort((a, b) => a - b);
      edit(() => {
        span.forEach(include);
        addBout(lane, ...span);
      });
    }
    return viewer.show(last);
  });
}

/** Called with each frame: the draft's bouts of that moment, the clicks of a landmark, and the timeline. */
function decorate(pen, view) {
  const { frame } = viewer.shown;
  const { clientWidth, clientHeight } = viewer.canvas;
  if (!draft) return;
  if (draft.start <= frame && frame < draft.stop) {
    Object.assign(pen, { strokeStyle: INK, lineWidth: 4 }).strokeRect(0, 0, clientWidth, clientHeight);
    const now = inside().filter((bout) => bout.start <= frame && frame < bout.stop).map((bout) => draft.lanes[bout.lane]);
    pen.font = "bold 14px sans-serif";
    for (const [line, text] of now.map((lane) => `${lane.action}: ${who(lane)}`).entries()) {
      const bottom = clientHeight - 24 * line;
      Object.assign(pen, { fillStyle: COLOURS.draft }).fillRect(0, bottom - 24, pen.measureText(text).width + 20, 24);
      Object.assign(pen, { fillStyle: "#fff" }).fillText(text, 10, bottom - 7);
    }
  }
  if (clicks.length) drawSkeletons(pen, { nodes: [], animals: [], landmarks: [{ name: "", ...clickedShape() }] }, view);
  for (const [index, canvas] of byId("lanes").querySelectorAll("canvas").entries()) drawReviewLane(canvas, index, frame);
  const inQuestion = isBlind() ? [] : draft.lanes.filter((lane) => lane.action === draft.action);
  const layers = [
    { colour: "#b8bfc9", spans: recording.lanes.flatMap((lane) => lane.watched) },
    { colour: COLOURS.predicted, spans: inQuestion.flatMap((lane) => lane.predicted) },
    { colour: WARN, spans: [[draft.start, draft.stop]] },
  ];
  drawLane(byId("whole"), layers, 0, recording.frames);
}

function drawReviewLane(canvas, index, now) {
  const lane = draft.lanes[index];
  const pen = freshPen(canvas);
  const { from, to } = viewer;
  const height = canvas.clientHeight;
  const scale = canvas.clientWidth / (to - from);
  const bars = (colour, spans, top, bottom) => {
    pen.fillStyle = colour;
    for (const [start, stop] of spans.filter((span) => overlaps(span, from, to))) {
      pen.fillRect((start - from) * scale, top, Math.max((stop - start) * scale, 1), bottom - top);
    }
  };
  if (!isBlind() && lane.row !== null) {
    pen.beginPath();
    pen.moveTo(0, height);
    for (let frame = from; frame < to; frame += Math.ceil(1 / scale)) {
      const value = poses.at(recording.id, frame).value?.probabilities[lane.row]?.[frame % POSE_CHUNK] ?? 0;
      const share = value < lane.threshold ? value / lane.threshold : 1 + (value - lane.threshold) / (1 - lane.threshold);
      pen.lineTo((frame - from) * scale, height * (1 - share / 2));
    }
    pen.lineTo(canvas.clientWidth, height);
    Object.assign(pen, { fillStyle: `${COLOURS.probability}77` }).fill();
    bars(COLOURS.predicted, lane.predicted, 0, 3);
  }
  bars(COLOURS.label, lane.labels, height - 3, height);
  for (const bout of inside().filter((bout) => bout.lane === index)) {
    const [start, stop] = clipped(bout);
    bars(COLOURS.draft, [[start, stop]], 7, height - 7);
    Object.assign(pen, { strokeStyle: INK, lineWidth: 2 });
    if (bout.isSelected) pen.strokeRect((start - from) * scale, 7, (stop - start) * scale, height - 14);
  }
  bars("#66708540", without([[from, to]], lane.isVouched ? [[draft.start, draft.stop]] : []), 0, height);
  Object.assign(pen, { fillStyle: WARN }).fillRect((now + 0.5 - from) * scale - 1, 0, 2, height);
}

byId("whole").onclick = ({ offsetX, target }) => {
  const frame = Math.round((offsetX / target.clientWidth) * recording.frames);
  act(() => openStretch({ ...draft, video: recording.id }, frame));
};
onresize = byId("zoom").onchange = () => viewer.draw();

// New behaviours, landmarks and training

document.querySelector("#new-behaviour form").onsubmit = (event) => {
  event.preventDefault();
  const { behaviour, kind } = event.target.elements;
  const typed = [behaviour.value.normalize().trim().replace(/\s+/g, " "), kind.value];
  const plain = (text) => text.replace(/[\s_-]/g, "").toLowerCase();
  behaviour.value = "";
  document.activeElement.blur();
  act(() => {
    if (actions().some((action) => plain(action) === plain(typed[0]))) return tell(`${typed[0]} is there already.`);
    if (typed[1] !== "self" && draft.animals.length < 2) return tell("That kind needs two animals.");
    lastAction = typed[0];
    edit(() => {
      draft.typed.push(typed);
      addLanes(...typed);
    });
  });
};

function clickedShape() {
  if (clicks.length !== 2) return { points: clicks, radius: 0 };
  return { points: [clicks[0]], radius: Math.hypot(clicks[1][0] - clicks[0][0], clicks[1][1] - clicks[0][1]) };
}

const landmarkForm = document.querySelector("#landmarks form");

async function saveLandmark(name, points, radius) {
  await ask("landmark", { video: recording.id, name, points, radius, isEverywhere: landmarkForm.elements.everywhere.checked });
  recording.landmarks = (await ask("recording", { video: recording.id })).landmarks;
  landmarkForm.reset();
  render();
}

viewer.canvas.onclick = (event) => {
  if (!byId("landmarks").open) return act(COMMANDS.play[1]);
  clicks.push(viewer.pointOf(event));
  viewer.draw();
};
landmarkForm.onreset = () => {
  clicks = [];
  viewer.draw();
};
landmarkForm.onsubmit = (event) => {
  event.preventDefault();
  document.activeElement.blur();
  const { points, radius } = clickedShape();
  act(() => (points.length ? saveLandmark(landmarkForm.elements.landmark.value, points, radius) : tell("Click the picture first.")));
};

/** Show a training's progress until it ends, and then the new model's list. */
async function follow(state) {
  if (!state.isRunning) return;
  const bar = document.querySelector("#training progress");
  byId("training").hidden = bar.hidden = false;
  byId("retrain").disabled = true;
  viewer.pause();
  byId("outcome").textContent = "Training. You can watch meanwhile, and accept again when it ends.";
  while (state.isRunning) {
    byId("log").textContent = state.log.at(-1) ?? "";
    const percent = state.log.at(-1)?.match(/(\d+)%/);
    if (percent) bar.value = percent[1] / 100;
    else bar.removeAttribute("value");
    await new Promise((done) => setTimeout(done, 300));
    state = await ask("progress");
  }
  if (!state.hasFailed) {
    poses.kept.clear();
    await act(() => loadOverview().then(loadList));
  }
  byId("retrain").disabled = false;
  bar.hidden = true;
  const [outcome, details] = state.hasFailed ? ["The training failed.", state.log.join("\n")] : compared(state);
  byId("outcome").textContent = outcome;
  byId("log").textContent = details;
}

function compared({ before, after }) {
  const shown = (value) => value?.toFixed(3) ?? "none";
  const each = Object.entries(after.f1).map(([action, f1]) => `${action} ${shown(before.f1[action])} → ${shown(f1)}`);
  const details = each.length ? `F1: ${each.join("; ")}` : "A score needs scored recordings, or stretches that you labelled at random.";
  return [`Held-out score: ${shown(before.score)} before, ${shown(after.score)} now.`, details];
}

const followTraining = async (call) => void follow(await ask(call)).catch((error) => tell(error.message));
byId("retrain").onclick = () => act(() => followTraining("retrain"));
act(async () => {
  await loadOverview();
  await loadList();
  await followTraining("progress");
});
