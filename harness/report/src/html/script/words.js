// Which results the words of the filter stand for.

/**
 * What words are looked for in, all in lower case.
 * @typedef {object} Description
 * @property {string[]} wholeNames Its case with and without the variant, toolchain, verdict, outcomes and evidence.
 * @property {string} names Those as one text.
 * @property {string} text The same, and what its panel says happened.
 */

/**
 * @param {Square} square
 * @param {string[]} keywords
 * @returns {Description}
 */
function describe({ cell, row, toolchain }, keywords) {
  const wholeNames = [
    `${row.dataset.case}`.toLowerCase(),
    `${row.dataset.case}/${row.dataset.variant}`.toLowerCase(),
    toolchain,
    ...keywords.filter((keyword) => cell.classList.contains(keyword)),
    ...(cell.dataset.outcomes?.split(" ") ?? []),
  ];
  const told = panelOf(cell)?.querySelectorAll(".about, .why, .diagnosis, .searched");
  const names = wholeNames.join(" ");
  const texts = [cell, ...(told ?? [])].map((part) => part.textContent);
  return { wholeNames, names, text: [names, ...texts].join(" ").toLowerCase() };
}

class WordSearch {
  /**
   * @param {Square[]} squares
   * @param {string[]} keywords Every verdict, outcome and kind of evidence, whether or not a result has it.
   */
  constructor(squares, keywords) {
    this.squares = squares;
    this.keywords = keywords;
    /** @type {Description[] | null} Made for the first search, so that a large page loads sooner. */
    this.descriptions = null;
    this.toolchains = [...new Set(squares.map((square) => square.toolchain))];
  }

  /**
   * @param {string} typed
   * @returns {Square[]} Those that match every word.
   */
  find(typed) {
    if (!typed) return this.squares;
    this.descriptions ??= this.squares.map((square) => describe(square, this.keywords));
    const { descriptions } = this;
    // In an address that was written by hand, the plus of a toolchain's name arrives as a space.
    const text = this.toolchains.reduce(
      (text, name) => text.replaceAll(name.replaceAll("+", " "), () => name),
      typed.toLowerCase(),
    );
    const tests = text.split(/[\s@]+/).map((word) => this.testFor(word, descriptions));
    return this.squares.filter((_, place) => tests.every((test) => test(descriptions[place])));
  }

  /**
   * @param {string} word
   * @param {Description[]} descriptions
   * @returns {(result: Description) => boolean}
   */
  testFor(word, descriptions) {
    /** @param {Description} result */
    const hasWholeName = (result) => result.wholeNames.includes(word);
    if (this.keywords.includes(word) || descriptions.some(hasWholeName)) return hasWholeName;
    // Reasons often mention other stacks than their own.
    if (this.toolchains.some((name) => name.includes(word))) return (result) => result.names.includes(word);
    return (result) => result.text.includes(word);
  }
}
