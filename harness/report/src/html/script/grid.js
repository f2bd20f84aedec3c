// The grids: hiding their parts, keeping their heads in view, and moving about in them.

/**
 * A result in a grid.
 * @typedef {object} Square
 * @property {HTMLElement} cell
 * @property {HTMLTableRowElement} row
 * @property {number} column
 * @property {string} toolchain In lower case.
 */

/** The table of one suite. */
class Grid {
  /** @param {HTMLElement} suite */
  constructor(suite) {
    this.suite = suite;
    this.scroller = suite.getElementsByTagName("div")[0];
    this.table = suite.getElementsByTagName("table")[0];
    const [head, ...rows] = this.table.rows;
    const toolchains = [...head.cells].map((place) => (place.textContent ?? "").toLowerCase());
    /** @type {Square[]} */
    this.squares = rows.flatMap((row) =>
      [...row.cells].flatMap((place, column) => {
        const cell = place.querySelector(".cell");
        return cell instanceof HTMLElement ? [{ cell, row, column, toolchain: toolchains[column] }] : [];
      }),
    );
    this.heads = document.createElement("div");
    this.heads.className = "heads";
    this.heads.ariaHidden = "true";
    this.heads.tabIndex = -1;
    suite.prepend(this.heads);
    scrollTogether(this.scroller, this.heads);
    const sizes = new ResizeObserver(() => this.copyHeads());
    for (const box of [this.table, this.scroller]) sizes.observe(box);
  }

  /**
   * Hides the rows and columns in which nothing is wanted, and dims what else is not.
   * @param {Set<Square>} wanted
   */
  narrow(wanted) {
    const own = this.squares.filter((square) => wanted.has(square));
    const rows = new Set([this.table.rows[0], ...own.map((square) => square.row)]);
    const columns = new Set([0, ...own.map((square) => square.column)]);
    for (const square of this.squares) {
      square.cell.classList.toggle("dim", !wanted.has(square) && square.cell.classList.contains("news"));
    }
    for (const row of this.table.rows) {
      row.hidden = !rows.has(row);
      for (const [column, place] of [...row.cells].entries()) place.hidden = !columns.has(column);
    }
    this.suite.hidden = own.length === 0;
  }

  /** Nothing in a box that scrolls sideways can stick to the top of the window, so a copy outside it does. */
  copyHeads() {
    const [head] = this.table.rows;
    const copies = [...head.querySelectorAll("th:not([hidden])")].map((place) => {
      const copy = document.createElement("div");
      copy.append(...place.cloneNode(true).childNodes);
      copy.style.width = `${place.getBoundingClientRect().width}px`;
      return copy;
    });
    if (this.table.offsetWidth > this.scroller.clientWidth) {
      // A phone has no scrollbar to show that there are more columns.
      const hint = document.createElement("small");
      hint.textContent = `${copies.length - 1} toolchains ↔`;
      copies[0].append(hint);
    }
    const { height } = head.getBoundingClientRect();
    this.heads.replaceChildren(...copies);
    this.heads.scrollLeft = this.scroller.scrollLeft;
    this.scroller.style.marginTop = `${-height}px`;
    // What is scrolled into view must not come to lie under the heads or the names.
    this.scroller.style.scrollPaddingLeft = copies[0].style.width;
    this.scroller.style.setProperty("--heads", `${this.heads.offsetHeight}px`);
  }
}

/**
 * Makes each of two boxes follow when the other is scrolled sideways.
 * @param {Element} one
 * @param {Element} other
 */
function scrollTogether(one, other) {
  /** @type {Map<Element, number>} */
  const known = new Map();
  for (const [leader, follower] of [[one, other], [other, one]]) {
    leader.addEventListener("scroll", () => {
      // A box that was scrolled by this code must not scroll the other one back, which would stop a swipe.
      if (known.get(leader) === leader.scrollLeft) return;
      follower.scrollLeft = leader.scrollLeft;
      known.set(leader, leader.scrollLeft).set(follower, follower.scrollLeft);
    });
  }
}

/**
 * The nearest link of the grids in the direction of an arrow key.
 * @param {Element} from
 * @param {string} key
 * @returns {Element | undefined}
 */
function neighbour(from, key) {
  const [place, row] = [from.closest("td"), from.closest("tr")];
  if (!place || !row) return undefined;
  const rows = [...document.querySelectorAll(".grid tbody tr:not([hidden])")];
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

/** @param {Element | null | undefined} element */
function focusInView(element) {
  if (!(element instanceof HTMLElement)) return;
  element.focus({ preventScroll: true });
  element.scrollIntoView({ block: "nearest", inline: "nearest" });
}
