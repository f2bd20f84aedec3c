// The address holds the filter and the open result, so a link shows what its sender saw, and Back retraces steps.

class Address {
  /**
   * @param {Panels} panels
   * @param {Filter | null} filter
   */
  constructor(panels, filter) {
    this.panels = panels;
    this.filter = filter;
    /** Whether the last step was an edit of the filter. Further edits then belong to that step. */
    this.isEditing = false;
    /** The fragment of the result that was closed last, if that took its step out of the history. */
    this.closed = "";
    /** Whether the browser has yet to make the step back that closing asked for. */
    this.isClosing = false;
    // Closing a panel goes back a step, which must not undo the scrolling since it was opened.
    history.scrollRestoration = "manual";
  }

  /** Makes the page show what the address says. */
  follow() {
    if (this.isClosing) {
      // The page shows it already, and must not jump to a place that this earlier address names.
      this.isClosing = false;
      return;
    }
    this.closed = "";
    this.isEditing = false;
    const panel = panelNamed(location.hash);
    this.filter?.load(location.search, linksTo(panel).at(-1) ?? null);
    this.panels.show(panel);
    const name = nameIn(location.hash);
    const place = document.getElementById(name);
    // Without scripts, Close leads to `#closed`.
    sayNotFound(place || name === "closed" ? "" : name);
    if (!panel) place?.scrollIntoView();
  }

  /** @param {HTMLAnchorElement} link One that names another filter. */
  visit(link) {
    history.pushState(null, "", link.href);
    this.follow();
  }

  /**
   * @param {HTMLElement} panel
   * @param {Element} link
   */
  open(panel, link) {
    if (this.panels.open) history.replaceState(history.state, "", `#${panel.id}`);
    else history.pushState({ wasOpenedHere: true }, "", `#${panel.id}`);
    this.closed = "";
    this.isEditing = false;
    sayNotFound("");
    this.panels.show(panel, link);
  }

  close() {
    if (!this.panels.open) return;
    this.panels.show(null);
    this.isEditing = false;
    if (history.state?.wasOpenedHere) {
      this.closed = location.hash;
      this.isClosing = true;
      history.back();
    } else {
      history.replaceState(null, "", location.href.split("#")[0]);
    }
  }

  recordFilter() {
    const address = new URL(location.href);
    address.search = this.filter?.query() ?? "";
    if (!this.panels.open) address.hash = "";
    // Back then leads to the last result that was read under the earlier filter, and from there to that filter.
    if (this.closed) history.pushState({ wasOpenedHere: true }, "", this.closed);
    if (this.isEditing) history.replaceState(null, "", address);
    else history.pushState(null, "", address);
    this.closed = "";
    this.isEditing = true;
    sayNotFound("");
  }
}

/** @param {string} name What a link names that the page lacks. Empty if nothing is lacking. */
function sayNotFound(name) {
  const notice = document.getElementById("not-found");
  if (!notice) return;
  notice.hidden = !name;
  if (!name) return;
  const [[quote], [link]] = [notice.getElementsByTagName("code"), notice.getElementsByTagName("a")];
  const [caseName] = name.split(/[/@]/);
  quote.textContent = name;
  link.href = `?${new URLSearchParams({ words: caseName })}#results`;
  link.hidden = !document.querySelector(`tr[data-case="${CSS.escape(caseName)}"]`);
  notice.scrollIntoView({ block: "nearest" });
}
