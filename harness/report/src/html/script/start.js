// Connects the keys and the links to the other parts. No part ever makes markup from text.

document.body.classList.add("scripted");
const suites = [...document.querySelectorAll("div")].filter((element) => element.matches(".suite"));
const grids = suites.map((suite) => new Grid(suite));
const form = document.forms.namedItem("filter");
/** @type {Filter | null} */
const filter = form && new Filter(form, grids, () => address.recordFilter());
const panels = new Panels(grids);
const address = new Address(panels, filter);

/** @param {KeyboardEvent} event */
function onKey(event) {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || !(target instanceof Element)) return;
  if (key === "Escape") {
    // The browser would empty the search field.
    event.preventDefault();
    if (panels.open) address.close();
    else if (target instanceof HTMLInputElement) target.blur();
  } else if (key === "/" && filter && !target.matches("input")) {
    event.preventDefault();
    if (panels.coversPage()) address.close();
    focusInView(filter.words);
  } else if (key.startsWith("Arrow") && target.matches(".cell")) {
    event.preventDefault();
    focusInView(neighbour(target, key));
  }
}

/** @param {MouseEvent} event */
function onClick(event) {
  const link = event.target instanceof Element ? event.target.closest("a") : null;
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  const panel = panelOf(link);
  if (panel) address.open(panel, link);
  else if (link.matches(".close")) address.close();
  else if (link.matches("[href^='?']") && filter) address.visit(link);
  else return;
  event.preventDefault();
}

document.addEventListener("keydown", onKey);
document.addEventListener("click", onClick);
// Tab scrolls only to what is wholly out of view, and so would leave a cell half under the names.
document.addEventListener("focusin", ({ target }) => {
  if (target instanceof Element && target.matches(".cell:focus-visible")) focusInView(target);
});
addEventListener("popstate", () => address.follow());
address.follow();
