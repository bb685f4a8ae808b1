// The chosen recording's ethogram is shown, and beside the player either its bouts or the least certain stretches.
const choice = document.getElementById("recording");
const tabs = [...document.querySelectorAll(".tabs button")];

function showList(tab) {
  for (const other of tabs) other.setAttribute("aria-pressed", other === tab);
  const wanted = tab.value === "bouts" ? `bouts-${choice.value}` : tab.value;
  for (const list of document.querySelectorAll("[data-list]")) list.hidden = list.dataset.list !== wanted;
  const first = document.querySelector("[data-list]:not([hidden]) [data-play]");
  if (first) player.play(first.dataset.play, { title: first.dataset.title });
}

for (const tab of tabs) tab.onclick = () => showList(tab);
choice.onchange = () => {
  for (const [index, figure] of [...document.querySelectorAll("#ethograms figure")].entries()) {
    figure.hidden = index !== choice.selectedIndex;
  }
  showList(tabs.at(-1));
};
document.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && event.target.matches("tr[data-play]")) event.target.click();
});
if (tabs.length) showList(tabs[0]);
