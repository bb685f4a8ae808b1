// A link under each figure saves it. It is made here, or the page would hold every figure twice.
for (const image of document.querySelectorAll("figure > img")) {
  const link = Object.assign(document.createElement("a"), { href: image.src, textContent: "Save as SVG" });
  link.download = `${image.alt}.svg`;
  image.parentElement.querySelector("figcaption").append(" ", link);
}
