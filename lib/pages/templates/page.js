// What every page does, apart from playing clips.
const isPhone = () => matchMedia("(max-width: 700px)").matches;

/** A new element. Strings among its children stay text. */
function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** On a phone a row becomes a card, in which each cell repeats its column's heading. Call it again after adding rows. */
function labelCells(table) {
  const [headings, ...rows] = table.rows;
  const names = [...(headings?.cells ?? [])].map((cell) => cell.textContent.trim());
  for (const row of rows) for (const cell of row.cells) cell.dataset.label = names[cell.cellIndex] ?? "";
}

document.querySelectorAll("table").forEach(labelCells);

// A link under each picture saves it. It is made here, or the page would hold every picture twice.
for (const image of document.querySelectorAll(".panel > img")) {
  image.after(element("a", { href: image.src, download: `${image.alt}.svg`, className: "save" }, "Save as SVG"));
}

// Paper cannot be unfolded.
addEventListener("beforeprint", () => {
  const folded = [...document.querySelectorAll("details:not([open])")];
  for (const details of folded) details.open = true;
  addEventListener("afterprint", () => folded.forEach((details) => (details.open = false)), { once: true });
});
