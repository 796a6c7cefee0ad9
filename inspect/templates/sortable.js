// @ts-check
// Sorts and filters a table. All rows are data, and only those scrolled to become elements.
(() => {
  "use strict";

  /** @typedef {[tone: string, cells: string[], short: Record<number, string>]} Row */

  const box = /** @type {HTMLElement} */ (document.currentScript?.parentElement);
  const part = (/** @type {string} */ selector) =>
    /** @type {HTMLElement} */ (box.querySelector(selector));
  const [body, more, data] = [part("tbody"), part(".more"), part("script[type]")];
  const filter = /** @type {HTMLInputElement} */ (part("input"));
  const headings = [...box.querySelectorAll("th")];
  const rowsAtOnce = Number(data.dataset.rowsAtOnce);
  const digits = new Intl.NumberFormat("en-US").format;

  /** @type {Row[]} */
  let rows = JSON.parse(data.textContent ?? "");
  let matches = rows;

  /**
   * Reads `1,024`, `~16` and `4:3` (bytes and bits). A cell with no figure gives NaN.
   * @type {(cell: string) => number}
   */
  function figure(cell) {
    const [bytes, bits = "0"] = cell.replace(/[^\d.:]/g, "").split(":");
    return parseFloat(bytes) + Number(bits) / 8;
  }

  /** @type {(column: number) => void} */
  function sortBy(column) {
    const heading = headings[column];
    const isNumber = heading.classList.contains("number");
    const isDescending = heading.ariaSort ? heading.ariaSort === "ascending" : isNumber;
    headings.forEach((other) => other.removeAttribute("aria-sort"));
    heading.setAttribute("aria-sort", isDescending ? "descending" : "ascending");

    const key = (/** @type {string} */ cell) => (isNumber ? figure(cell) : cell.toLowerCase());
    const keyed = rows.map((row) => ({ row, key: key(row[1][column]) }));
    keyed.sort((a, b) => {
      const unknownLast = Number(Number.isNaN(a.key)) - Number(Number.isNaN(b.key));
      const order = Number(a.key > b.key) - Number(a.key < b.key);
      return unknownLast || (isDescending ? -order : order);
    });
    rows = keyed.map(({ row }) => row);
    redraw();
    if (box.getBoundingClientRect().top < 0) box.scrollIntoView();
  }

  function redraw() {
    const wanted = filter.value.trim().toLowerCase();
    const names = headings.flatMap((heading, at) => (heading.matches(".number") ? [] : [at]));
    matches = rows.filter(([, cells]) => names.some((at) => cells[at].toLowerCase().includes(wanted)));
    body.replaceChildren();
    showMore();
  }

  function showMore() {
    const shown = body.childElementCount;
    for (const [tone, cells, short] of matches.slice(shown, shown + rowsAtOnce)) {
      const row = body.appendChild(document.createElement("tr"));
      row.className = tone;
      cells.forEach((textContent, at) => {
        const { className } = headings[at];
        const cell = row.appendChild(Object.assign(document.createElement("td"), { className }));
        if (at in short) {
          const summary = Object.assign(document.createElement("summary"), { textContent: short[at] });
          cell.appendChild(document.createElement("details")).append(summary, textContent);
        } else cell.textContent = textContent;
      });
    }
    showCounts();
  }

  function showCounts() {
    more.hidden = body.childElementCount >= matches.length;
    const all = `${digits(rows.length)} ${rows.length === 1 ? "row" : "rows"}`;
    part("[role=status]").textContent = filter.value ? `${digits(matches.length)} of ${all}` : all;
  }

  headings.forEach((heading, column) => {
    heading.onclick = () => sortBy(column);
    heading.title = "Sort by this column";
  });
  filter.oninput = redraw;
  // After Back, a browser can put the old text back in the box, with no event.
  addEventListener("pageshow", () => setTimeout(() => filter.value && redraw()));
  more.onclick = showMore;
  new IntersectionObserver(([seen]) => seen.isIntersecting && showMore(), { rootMargin: "800px" }).observe(more);
  showCounts();
})();
