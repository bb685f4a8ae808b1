const classMap = document.querySelector("#class-map");

const mapFile = `data:image/svg+xml,${encodeURIComponent(new XMLSerializer().serializeToString(classMap))}`;
classMap.after(element("a", { href: mapFile, download: "Clips by class.svg", className: "save" }, "Save as SVG"));

// The class under the pointer, or with the focus, stands out.
for (const kind of ["pointerover", "pointerout", "focusin", "focusout"]) {
  classMap.parentElement.addEventListener(kind, ({ target }) => {
    const chosen = !kind.endsWith("out") && target.closest("svg a")?.getAttribute("href");
    for (const dots of classMap.querySelectorAll(".dots")) {
      dots.classList.toggle("faded", Boolean(chosen) && dots.getAttribute("href") !== chosen);
    }
  });
}
