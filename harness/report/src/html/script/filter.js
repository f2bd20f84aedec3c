// The form above the grids.

const MOST_SKIP_REASONS = 5;

class Filter {
  /**
   * @param {HTMLFormElement} form
   * @param {Grid[]} grids
   * @param {() => void} onEdit
   */
  constructor(form, grids, onEdit) {
    this.grids = grids;
    this.words = form.getElementsByTagName("input")[0];
    this.show = form.getElementsByTagName("select")[0];
    this.evidence = form.getElementsByTagName("select")[1];
    this.count = form.getElementsByTagName("output")[0];
    this.showHidden = form.getElementsByTagName("button")[0];
    this.skipReasons = form.getElementsByTagName("ul")[0];
    this.fields = [this.words, this.show, this.evidence].map((field) => ({ field, initial: field.value }));
    this.squares = grids.flatMap((grid) => grid.squares);
    this.search = new WordSearch(this.squares, form.dataset.keywords?.split(" ") ?? []);
    const edit = () => {
      this.apply();
      onEdit();
    };
    form.addEventListener("input", edit);
    this.showHidden.addEventListener("click", () => {
      if (this.showHidden.value === "all") this.evidence.value = "";
      this.show.value = "";
      edit();
      this.show.focus();
    });
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      const cells = "tr:not([hidden]) td:not([hidden]) a.cell:not(.dim)";
      focusInView(document.querySelector(`${cells}:not(.skip)`) ?? document.querySelector(cells));
    });
    form.hidden = false;
  }

  /** The fields that were changed, as the query of an address. */
  query() {
    const changed = this.fields.filter(({ field, initial }) => field.value !== initial);
    return `${new URLSearchParams(changed.map(({ field }) => [field.name, field.value]))}`;
  }

  /**
   * @param {string} search The query of an address.
   * @param {Element | null} linked A cell that is shown even if it does not match.
   */
  load(search, linked) {
    const [query, before] = [new URLSearchParams(search), this.query()];
    for (const { field, initial } of this.fields) {
      field.value = query.get(field.name) ?? initial;
      // Another night's page may lack the option that a link names.
      if (field instanceof HTMLSelectElement && field.selectedIndex < 0) field.value = initial;
    }
    if (this.query() !== before || !this.count.value || linked?.closest("[hidden]")) this.apply(linked);
  }

  /** @param {Element | null} linked A cell that is shown even if it does not match. */
  apply(linked = null) {
    /** @type {(squares: Square[], tag: string) => Square[]} */
    const tagged = (squares, tag) => squares.filter(({ cell }) => !tag || cell.classList.contains(tag));
    const named = this.search.find(this.words.value);
    const withSkips = tagged(named, this.evidence.value);
    const chosen = tagged(withSkips, this.show.value);
    const hidesSkips = this.show.value === "news" && chosen.length < withSkips.length;
    const onlySkips = hidesSkips && chosen.length === 0;
    const shown = onlySkips ? withSkips : chosen;

    const share = `${shown.length} of ${this.squares.length}`;
    this.count.value = shown.length === 0 ? "Nothing matches" : `${share}${onlySkips ? ", all skipped" : ""}`;
    const hidden = shown.length === 0 ? named.length : hidesSkips ? withSkips.length - shown.length : 0;
    this.showHidden.hidden = hidden === 0;
    this.showHidden.value = shown.length === 0 ? "all" : "skips";
    this.showHidden.textContent = `Show ${hidden} ${shown.length === 0 ? "that the menus hide" : "skipped"}`;
    this.explainSkips(shown);

    const wanted = new Set([...shown, ...this.squares.filter(({ cell }) => cell === linked)]);
    for (const grid of this.grids) grid.narrow(wanted);
    for (const grid of this.grids) grid.copyHeads();
  }

  /**
   * A grid of nothing but skips tells little, so their commonest reasons stand above it.
   * @param {Square[]} shown
   */
  explainSkips(shown) {
    /** @type {Map<string, number>} */
    const counts = new Map();
    for (const { cell } of shown.every(({ cell }) => cell.matches(".skip")) ? shown : []) {
      const reason = panelOf(cell)?.querySelector(".why")?.textContent ?? "";
      counts.set(reason, (counts.get(reason) ?? 0) + 1);
    }
    const commonest = [...counts].sort(([, one], [, other]) => other - one).slice(0, MOST_SKIP_REASONS);
    const items = commonest.map(([reason, count]) => {
      const item = document.createElement("li");
      item.textContent = `${count} skipped: ${reason}`;
      return item;
    });
    this.skipReasons.replaceChildren(...items);
  }
}
