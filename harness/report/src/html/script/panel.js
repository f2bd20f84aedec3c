// The panel with one result's evidence.

/**
 * The name in the fragment of an address. Chat programs and trackers often percent-encode it.
 * @param {string} hash
 */
function nameIn(hash) {
  try {
    return decodeURIComponent(hash.slice(1)).replace("/default@", "@");
  } catch {
    return hash.slice(1);
  }
}

/**
 * @param {string} hash
 * @returns {HTMLElement | null}
 */
function panelNamed(hash) {
  const element = document.getElementById(nameIn(hash));
  return element?.matches(".panel") ? element : null;
}

/** @param {Element} link */
function panelOf(link) {
  const href = link.getAttribute("href");
  return href?.startsWith("#") ? panelNamed(href) : null;
}

/**
 * The links that open a panel. That of the grid is the last.
 * @param {Element | null} panel
 */
function linksTo(panel) {
  return panel ? [...document.querySelectorAll(`main a[href="#${CSS.escape(panel.id)}"]`)] : [];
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
  command.after(button);
}

class Panels {
  /** @param {Grid[]} grids */
  constructor(grids) {
    this.grids = grids;
    /** @type {HTMLElement | null} */
    this.open = null;
    /**
     * The link of the open panel, which stays in view and gets the focus back.
     * @type {Element | null}
     */
    this.link = null;
  }

  /** In a narrow window, the style sheet lets an open panel take the place of the page. */
  coversPage() {
    return this.open?.offsetLeft === 0;
  }

  /**
   * @param {HTMLElement | null} panel The one to open, or none to close it.
   * @param {Element | null} clicked The link that asks for it, unless the address does.
   */
  show(panel, clicked = null) {
    if (panel === this.open && !clicked) return;
    const links = linksTo(panel);
    const isNewPlace = panel && !clicked && !links.some((link) => link === this.link);
    this.link = clicked ?? (isNewPlace ? (links.at(-1) ?? null) : this.link);
    for (const link of document.querySelectorAll("[aria-current]")) link.removeAttribute("aria-current");
    for (const link of links) link.setAttribute("aria-current", "true");

    // The page changes its width, and the link should stay at the height where the reader left it.
    const top = () => this.link?.getBoundingClientRect().top ?? 0;
    const before = top();
    this.open?.classList.remove("shown");
    panel?.classList.add("shown");
    document.body.classList.toggle("open", Boolean(panel));
    this.open = panel;
    for (const grid of this.grids) grid.copyHeads();
    scrollBy(0, top() - before);
    this.link?.scrollIntoView({ block: isNewPlace ? "center" : "nearest", inline: "nearest" });

    const command = panel?.querySelector(".command:last-child");
    if (command) addCopyButton(command);
    if (panel) panel.focus({ preventScroll: true });
    else focusInView(this.link);
  }
}
