// The filter, the keys and the copy button. It never makes markup from text.

/**
 * A result in the grid.
 * @typedef {object} Square
 * @property {Element} cell
 * @property {HTMLTableRowElement} row
 * @property {number} column
 * @property {string} text What the filter's words are looked for in.
 */

/**
 * @param {HTMLTableElement} table
 * @returns {Square[]}
 */
function squaresOf(table) {
  const [head, ...rows] = table.rows;
  return rows.flatMap((row) =>
    [...row.cells].flatMap((place, column) => {
      const cell = place.querySelector(".cell");
      const parts = [row.cells[0].firstChild, head.cells[column], cell];
      const text = parts.map((part) => part?.textContent).join(" ").toLowerCase();
      return cell ? [{ cell, row, column, text }] : [];
    }),
  );
}

/**
 * Hides the rows and columns in which nothing is wanted, and dims what else is not.
 * @param {HTMLTableElement} table
 * @param {Square[]} squares
 * @param {(square: Square) => boolean} isWanted
 * @returns {number} How many are wanted.
 */
function narrow(table, squares, isWanted) {
  const wanted = new Set(squares.filter(isWanted));
  const rows = new Set([table.rows[0], ...[...wanted].map((square) => square.row)]);
  const columns = new Set([0, ...[...wanted].map((square) => square.column)]);
  for (const square of squares) {
    square.cell.classList.toggle("dim", !wanted.has(square) && square.cell.classList.contains("news"));
  }
  for (const row of table.rows) {
    row.toggleAttribute("hidden", !rows.has(row));
    for (const [column, place] of [...row.cells].entries()) place.toggleAttribute("hidden", !columns.has(column));
  }
  table.toggleAttribute("hidden", wanted.size === 0);
  return wanted.size;
}

/**
 * The filter is kept in the address, so a link shows what its sender saw.
 * @param {HTMLFormElement} form
 */
function setUpFilter(form) {
  const [words] = form.getElementsByTagName("input");
  const [show, evidence] = form.getElementsByTagName("select");
  const [count] = form.getElementsByTagName("output");
  const grids = [...document.getElementsByTagName("table")].map((table) => ({ table, squares: squaresOf(table) }));
  const total = grids.reduce((sum, grid) => sum + grid.squares.length, 0);
  const fields = [words, show, evidence].map((field) => ({ field, initial: field.value }));

  const apply = () => {
    const parts = words.value.toLowerCase().split(/\s+/);
    const tags = [show.value, evidence.value].filter(Boolean);
    /** @param {Square} square */
    const isWanted = ({ cell, text }) =>
      tags.every((tag) => cell.classList.contains(tag)) && parts.every((part) => text.includes(part));
    const shown = grids.reduce((sum, { table, squares }) => sum + narrow(table, squares, isWanted), 0);
    count.value = shown === 0 ? "Nothing matches" : `${shown} of ${total}`;
  };
  const query = new URLSearchParams(location.search);
  for (const { field, initial } of fields) {
    field.value = query.get(field.name) ?? initial;
    // Another night's page may lack the option that a link names.
    if (field instanceof HTMLSelectElement && field.selectedIndex < 0) field.value = initial;
  }
  form.addEventListener("input", () => {
    apply();
    for (const { field, initial } of fields) {
      if (field.value === initial) query.delete(field.name);
      else query.set(field.name, field.value);
    }
    history.replaceState(null, "", `?${query}${location.hash}`);
  });
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    focus(document.querySelector("tr:not([hidden]) td:not([hidden]) a.cell:not(.dim, .skip)"));
  });
  form.hidden = false;
  apply();
}

/** @param {Element | null | undefined} element */
function focus(element) {
  if (element instanceof HTMLElement) element.focus();
}

/**
 * The nearest link of the grid in the direction of an arrow key.
 * @param {Element} from
 * @param {string} key
 * @returns {Element | undefined}
 */
function neighbour(from, key) {
  const [place, row] = [from.closest("td"), from.closest("tr")];
  if (!place || !row) return undefined;
  const rows = [...document.querySelectorAll("tbody tr:not([hidden])")];
  const isVertical = key === "ArrowUp" || key === "ArrowDown";
  const line = isVertical ? rows : [...row.cells];
  const at = line.indexOf(isVertical ? row : place);
  const ahead = key === "ArrowDown" || key === "ArrowRight" ? line.slice(at + 1) : line.slice(0, at).reverse();
  for (const next of ahead) {
    const straight = isVertical ? next.children[place.cellIndex] : next;
    const link = straight?.querySelector("td:not([hidden]) > a") ?? next.querySelector("td:not([hidden]) > a");
    if (link) return link;
  }
  return undefined;
}

/** @param {Element} command */
function addCopyButton(command) {
  const button = document.createElement("button");
  button.textContent = "Copy";
  button.addEventListener("click", async () => {
    getSelection()?.selectAllChildren(command);
    try {
      await navigator.clipboard.writeText(command.textContent ?? "");
      button.textContent = "Copied";
    } catch {
      // A page that is served without TLS has no clipboard.
      button.textContent = "Selected";
    }
  });
  command.before(button);
}

/**
 * The link of the open panel, to which the focus goes back.
 * @type {Element | null}
 */
let current = null;

/** The style sheet opens the panel that the address names. This does the rest. */
function followAddress() {
  const panel = document.getElementById(location.hash.slice(1))?.closest(".panel");
  document.body.classList.toggle("open", Boolean(panel));
  for (const link of document.querySelectorAll("[aria-current]")) link.removeAttribute("aria-current");
  if (!panel) {
    focus(current);
    return;
  }
  const links = [...document.querySelectorAll(`a[href="#${CSS.escape(panel.id)}"]`)];
  for (const link of links) link.setAttribute("aria-current", "true");
  current = links.find((link) => link === current) ?? links.at(-1) ?? null;
  const command = panel.querySelector(".command:first-child");
  if (command) addCopyButton(command);
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || !(target instanceof Element)) return;
  if (key === "Escape" && document.body.classList.contains("open")) {
    location.hash = "closed";
  } else if (key === "/" && !target.matches("input")) {
    event.preventDefault();
    focus(document.querySelector("input"));
  } else if (key.startsWith("Arrow") && target.matches(".cell")) {
    event.preventDefault();
    focus(neighbour(target, key));
  }
}

document.querySelectorAll("form").forEach(setUpFilter);
document.addEventListener("keydown", onKey);
document.addEventListener("click", ({ target }) => {
  if (target instanceof Element) current = target.closest("main a") ?? current;
});
addEventListener("hashchange", followAddress);
followAddress();
