// The ethogram and the list of bouts, both of which start the player. ethograms.py makes their data.
const ethograms = JSON.parse(document.getElementById("ethograms").textContent);
const controls = document.getElementById("filters").elements;
const list = document.getElementById("bouts");
const MARGIN_S = 1;
const ROWS_A_PAGE = 60;
const SOURCE_COLOURS = { label: INK, prediction: "#8e63ce", rule: "#44aa99" };
const ERROR_COLOUR = "#e69f00";
const KINDS = {
  behaviours: (bout) => bout.source !== "rule" && bout.outcome !== "uncertain",
  rules: (bout) => bout.source === "rule",
};
const isError = ({ outcome }) => outcome === "false" || outcome === "missed";

const bouts = ethograms.flatMap((recording) => {
  const own = recording.rows.flatMap((row) =>
    Object.entries(row.lanes).flatMap(([source, lane]) =>
      [...lane.bouts, ...lane.uncertain].map(([start, stop, outcome = "", confidence]) => {
        const clip = recording.clips.find((one) => one.start <= start && start < one.stop)?.number;
        return { recording, row, source, start: start / recording.fps, stop: stop / recording.fps, outcome, confidence, clip };
      }),
    ),
  );
  return own.sort((a, b) => a.start - b.start);
});
let listed = [];
let playing = null;

const chosenRecording = () => ethograms[controls.recording.value];
const isChosenAction = (row) => controls.behaviour.selectedIndex === 0 || row.action === controls.behaviour.value;
const inSeconds = (recording, spans) => spans.map(([start, stop]) => [start / recording.fps, stop / recording.fps]);

/** What the player shows of a bout: its animals first, and a lane for each source of its behaviour. */
function playerOptions({ recording, row, source, start, stop, outcome }) {
  const lanes = Object.entries(row.lanes).map(([name, lane]) => ({
    name: lane.note ? `${name} (${lane.note})` : name,
    layers: [
      { colour: FAINT, spans: inSeconds(recording, lane.covered) },
      { colour: SOURCE_COLOURS[name], spans: inSeconds(recording, lane.bouts) },
    ],
  }));
  const title = `${row.action}: ${row.who}, in ${recording.name} (${[source, outcome].filter(Boolean).join(", ")})`;
  return { title, mark: [start, stop], margin_s: MARGIN_S, first: row.animals, lanes };
}

function play(bout) {
  const isLeftOut = bout.clip === undefined;
  document.getElementById("no-clip").hidden = !isLeftOut;
  if (isLeftOut) return;
  playing = bout;
  controls.recording.value = ethograms.indexOf(bout.recording);
  showPlaying();
  watch(bout.clip, playerOptions(bout));
}

function showPlaying() {
  for (const [index, row] of [...list.tBodies[0].rows].entries()) row.classList.toggle("playing", listed[index] === playing);
  drawEthogram();
  remember();
}

function listMore() {
  const body = list.tBodies[0];
  for (const bout of listed.slice(body.rows.length, body.rows.length + ROWS_A_PAGE)) {
    const cell = (text, className = "") => element("td", { className }, text);
    const row = element(
      "tr",
      { tabIndex: 0, onclick: () => play(bout), onkeydown: ({ key }) => key === "Enter" && play(bout) },
      element("td", {}, bout.row.action, element("small", {}, bout.row.who)),
      element("td", {}, clock(bout.start), controls.everywhere.checked ? element("small", {}, bout.recording.name) : ""),
      cell((bout.stop - bout.start).toFixed(1), "number"),
      element("td", { className: "source" }, swatch(SOURCE_COLOURS[bout.source], bout.source)),
      element("td", { className: isError(bout) ? "warning" : "" }, bout.outcome, bout.clip === undefined ? element("small", {}, "no clip") : ""),
      cell(bout.confidence?.toFixed(2) ?? "", "number"),
    );
    body.append(row);
  }
  labelCells(list);
  const where = controls.everywhere.checked ? "all recordings" : "this recording";
  document.getElementById("count").textContent = `${body.rows.length} of ${listed.length.toLocaleString("en")} in ${where}.`;
  document.getElementById("more").hidden = body.rows.length === listed.length;
}

/** Show what the filters ask for, and put the first bout in the player. */
function refresh() {
  const kind = controls.kind.value;
  const isOfKind = KINDS[kind] ?? ((bout) => bout.outcome === kind);
  const isHere = (bout) => controls.everywhere.checked || bout.recording === chosenRecording();
  listed = bouts.filter((bout) => isOfKind(bout) && isHere(bout) && isChosenAction(bout.row));
  list.tBodies[0].replaceChildren();
  listMore();
  playing = listed.find((bout) => bout.clip !== undefined && bout.recording === chosenRecording()) ?? playing;
  if (playing) player.play(playing.clip, playerOptions(playing));
  showPlaying();
}

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

/** The chosen recording as an SVG that is complete on its own, with its name and key. A click plays the nearest bout. */
function drawEthogram() {
  const [LINE, LANE, LETTER] = [15, 9, 7]; // pixels
  const box = document.getElementById("ethogram");
  const recording = chosenRecording();
  const width = box.clientWidth;
  const [from, to] = recording.window.map((frame) => frame / recording.fps);
  const x = (seconds) => 1 + ((width - 2) * (seconds - from)) / (to - from);
  const svg = shape("svg", { "font-family": "Arial, sans-serif", "font-size": 12, fill: INK });
  let y = 0;

  const write = (text, attributes = {}) => {
    const letters = Math.floor(width / LETTER);
    const lines = text.replace(/[\x00-\x1f]/g, " ").match(new RegExp(`.{1,${letters}}(?= |$)|.{1,${letters}}`, "gu"));
    for (const line of lines ?? []) svg.append(shape("text", { x: 0, y: (y += LINE), ...attributes }, line));
  };
  const bars = (spans, fill) => {
    const outline = ([start, stop]) => `M${x(start).toFixed(1)} ${y}h${Math.max(x(stop) - x(start), 1).toFixed(1)}v${LANE - 1}H${x(start).toFixed(1)}z`;
    return shape("path", { d: spans.map(outline).join(""), fill });
  };

  const own = Map.groupBy(bouts.filter((bout) => bout.recording === recording && bout.outcome !== "uncertain"), (bout) => bout.row);
  const rows = recording.rows.filter((row) => isChosenAction(row) && "rule" in row.lanes === (controls.kind.value === "rules"));
  const key = new Map();
  write(recording.name, { "font-weight": "bold" });
  for (const row of rows.filter((row) => own.has(row))) {
    y += 4;
    write(`${row.action}: ${row.who}`);
    y += 4;
    for (const [source, lane] of Object.entries(row.lanes)) {
      const mine = own.get(row).filter((bout) => bout.source === source);
      const spans = (chosen) => chosen.map(({ start, stop }) => [start, stop]);
      const group = shape(
        "g",
        { class: `lane ${source}` },
        shape("rect", { y, width, height: LANE, fill: "#fff" }),
        bars(inSeconds(recording, lane.covered), FAINT),
        bars(spans(mine.filter((bout) => !isError(bout))), SOURCE_COLOURS[source]),
        bars(spans(mine.filter(isError)), ERROR_COLOUR),
      );
      group.onclick = ({ clientX }) => {
        const click = clientX - svg.getBoundingClientRect().x;
        const distance = ({ start, stop }) => Math.max(x(start) - click, click - x(stop));
        const candidates = mine.length ? mine : own.get(row);
        play(candidates.reduce((best, bout) => (distance(bout) < distance(best) ? bout : best)));
      };
      svg.append(group);
      key.set(SOURCE_COLOURS[source], source);
      if (mine.some(isError)) key.set(ERROR_COLOUR, "missed (upper) or false (lower)");
      if (mine.includes(playing)) {
        const place = { x: x(playing.start) - 2, y: y - 2, width: x(playing.stop) - x(playing.start) + 5, height: LANE + 3 };
        svg.append(shape("rect", { ...place, class: "playing", fill: "none", stroke: "#0072b2", "stroke-width": 2 }));
      }
      y += LANE;
    }
  }

  svg.append(...svg.querySelectorAll(".playing")); // over the lane below it
  const tick_s = [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200].find((step) => x(from + step) > 70) ?? 21600;
  y += 4;
  for (let seconds = Math.ceil(from / tick_s) * tick_s; x(seconds) < width - 45; seconds += tick_s) {
    svg.append(shape("rect", { x: x(seconds), y, width: 1, height: 14 }), shape("text", { x: x(seconds) + 3, y: y + 14 }, clock(seconds)));
  }
  y += LINE;
  write("time (minutes:seconds)", { fill: MUTED });
  let left = width;
  for (const [fill, name] of [...[...key].sort((a, b) => a[1].length - b[1].length), [FAINT, "no bout"], ["#fff", "not scored or not tracked"]]) {
    if (left + 16 + LETTER * name.length > width) [left, y] = [1, y + LINE + 2];
    svg.append(shape("rect", { x: left, y: y - 9, width: 10, height: 10, fill, stroke: "#b8bfc9" }), shape("text", { x: left + 14, y }, name));
    left += 18 + LETTER * name.length;
  }
  svg.setAttribute("viewBox", `0 0 ${width} ${y + 6}`);
  box.replaceChildren(svg);

  const empty = rows.filter((row) => !own.has(row)).map((row) => `${row.action} (${row.who})`);
  document.getElementById("ethogram-notes").textContent = [empty.length ? `No bout of: ${empty.join(", ")}.` : "", ...recording.notes].join(" ");
}

// The filters are kept in the browser's history, so that Back returns to the same view.
const valueName = (control) => (control.type === "checkbox" ? "checked" : "value");

function remember() {
  history.replaceState([...controls].map((control) => control[valueName(control)]), "");
}

for (const [index, value] of (history.state ?? []).entries()) {
  const control = controls[index];
  if (!control.options || [...control.options].some((option) => option.value === value)) control[valueName(control)] = value;
}
document.getElementById("filters").onchange = ({ target }) => {
  const chosen = bouts.find((bout) => bout.row.action === controls.behaviour.value);
  if (chosen && (chosen.source === "rule") !== (controls.kind.value === "rules")) {
    // Rules and behaviours are shown apart, and the filter that was just set wins.
    if (target === controls.kind) controls.behaviour.value = "";
    else controls.kind.value = chosen.source === "rule" ? "rules" : "behaviours";
  }
  refresh();
};
document.getElementById("more").onclick = listMore;
document.getElementById("save-ethogram").onclick = ({ target }) => {
  const svg = document.querySelector("#ethogram svg").cloneNode(true);
  svg.querySelector(".playing")?.remove();
  target.href = `data:image/svg+xml;charset=utf-8,${encodeURIComponent(new XMLSerializer().serializeToString(svg))}`;
};
addEventListener("hashchange", remember);
addEventListener("resize", drawEthogram);
refresh();
