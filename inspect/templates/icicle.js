// @ts-check
(() => {
  "use strict";

  /**
   * A box: one context, like-named siblings taken together, or the siblings too narrow to draw.
   * @typedef {{label: string, members: number[], parts?: Box[], total: number, used: number}} Box
   */

  const MIN_BOX_PIXELS = 6;
  const MAX_LEVELS = 12;

  const figure = /** @type {HTMLElement} */ (document.currentScript?.parentElement);
  const part = (/** @type {string} */ selector) =>
    /** @type {HTMLElement} */ (figure.querySelector(selector));
  const [trail, levels, details] = [part("nav"), part(".levels"), part(".details")];
  /** @type {{names: string[], ident: string[]} & Record<"name" | "parent" | "count" | "total" | "used", number[]>} */
  const data = JSON.parse(part("script[type]").textContent ?? "");

  const [subtreeTotal, subtreeUsed] = [data.total.slice(), data.used.slice()];
  const firstChild = new Int32Array(data.name.length).fill(-1);
  const nextSibling = firstChild.slice();
  for (let context = data.name.length - 1; context > 0; context--) {
    const parent = data.parent[context];
    subtreeTotal[parent] += subtreeTotal[context];
    subtreeUsed[parent] += subtreeUsed[context];
    nextSibling[context] = firstChild[parent];
    firstChild[parent] = context;
  }

  const digits = new Intl.NumberFormat("en-US").format;
  /** @type {(members: number[], values: number[]) => number} */
  const sum = (members, values) => members.reduce((total, member) => total + values[member], 0);
  /** @type {(part: number, whole: number) => string} */
  const percent = (part, whole) => `${(whole ? (100 * part) / whole : 0).toFixed(1)}%`;

  /** @type {(bytes: number) => string} */
  function rounded(bytes) {
    const power = Math.min(Math.floor(Math.log2(bytes || 1) / 10), 6);
    return power ? `${(bytes / 1024 ** power).toFixed(1)} ${" KMGTPE"[power]}iB` : `${bytes} B`;
  }

  /** @type {(members: number[], label?: string) => Box} */
  function boxOf(members, label = data.names[data.name[members[0]]]) {
    return { label, members, total: sum(members, subtreeTotal), used: sum(members, subtreeUsed) };
  }

  /**
   * What stands under a box, the largest first. Zooming in on a group takes it apart.
   * @type {(box: Box, isZoomed: boolean) => Box[]}
   */
  function below(box, isZoomed) {
    if (box.parts) return isZoomed ? box.parts : [];
    /** @type {Box[]} */
    let boxes;
    if (isZoomed && box.members.length > 1) {
      boxes = box.members.map((member) => boxOf([member], data.ident[member] || undefined));
    } else {
      /** @type {Map<number, number[]>} */
      const byName = new Map();
      for (const member of box.members) {
        for (let child = firstChild[member]; child >= 0; child = nextSibling[child]) {
          const like = byName.get(data.name[child]);
          if (like) like.push(child);
          else byName.set(data.name[child], [child]);
        }
      }
      boxes = Array.from(byName.values(), (members) => boxOf(members));
    }
    return boxes.sort((a, b) => b.total - a.total);
  }

  /** @type {(parts: Box[]) => Box} */
  function remainder(parts) {
    const members = parts.flatMap((box) => box.members);
    return { ...boxOf(members, `(${digits(sum(members, data.count))} more)`), parts };
  }

  /** @type {(box: Box) => string} */
  function caption(box) {
    const count = sum(box.members, data.count);
    return count > 1 && !box.parts ? `${box.label} × ${digits(count)}` : box.label;
  }

  /** @type {(box: Box) => string} */
  function description(box) {
    const [first] = box.members;
    const isSingle = box.members.length === 1 && !box.parts;
    const name = isSingle ? caption(boxOf([first])) : caption(box);
    const own = sum(box.members, data.total);
    return (
      `${name}: ${digits(box.total)} bytes (${percent(box.total, subtreeTotal[0])} of all), ` +
      `${digits(box.used)} ${figure.dataset.used} (${percent(box.used, box.total)})` +
      (own < box.total ? `; ${digits(own)} without children` : "") +
      (isSingle && data.ident[first] ? `\n${data.ident[first]}` : "")
    );
  }

  /** @type {(parent: HTMLElement, tag: string, text?: string) => HTMLElement} */
  function add(parent, tag, text = "") {
    const element = parent.appendChild(document.createElement(tag));
    element.textContent = text;
    return element;
  }

  /** From the root to the box that fills the width. */
  let zoomPath = [boxOf([0])];

  /** The pictures that are zoomed in are numbered, in the order of their last zoom. */
  function latestZoom() {
    const zoomed = [...document.querySelectorAll("[data-zoom-order]")];
    return Math.max(0, ...zoomed.map((each) => Number(each.getAttribute("data-zoom-order"))));
  }

  /** @type {(path: Box[]) => void} */
  function zoom(path) {
    zoomPath = path;
    if (path.length > 1) figure.dataset.zoomOrder = String(latestZoom() + 1);
    else delete figure.dataset.zoomOrder;
    draw();
    part(".levels button").focus({ preventScroll: true });
  }

  /**
   * Draws the last box of `path` and those under it, and returns how many levels that took.
   * `left` and `width` are fractions of the picture.
   * @type {(path: Box[], left: number, width: number, pixels: number) => number}
   */
  function drawBox(path, left, width, pixels) {
    const box = path[path.length - 1];
    const level = path.length - zoomPath.length;
    const button = add(levels, "button");
    button.style.cssText = `left:${100 * left}%;width:${100 * width}%;--level:${level};--used:${percent(box.used, box.total)}`;
    button.setAttribute("aria-label", description(box));
    if (width * pixels > 6 * MIN_BOX_PIXELS) {
      add(button, "b", caption(box));
      add(button, "span", `${rounded(box.total)}, ${percent(box.used, box.total)} ${figure.dataset.used}`);
    }
    button.onmouseenter = button.onfocus = () => (details.textContent = description(box));
    button.onclick = () => zoom(level === 0 && path.length > 1 ? path.slice(0, -1) : path);

    let boxes = level + 1 < MAX_LEVELS && box.total > 0 ? below(box, level === 0) : [];
    const widthOf = (/** @type {Box} */ child) => (width * child.total) / box.total;
    let shown = boxes.findIndex((child) => widthOf(child) * pixels < MIN_BOX_PIXELS);
    // When all are narrow, halving lets a few clicks reach any of them.
    const isCrowd = shown === 0 && level === 0 && box.members.length > 1 && boxes.length > 1;
    if (isCrowd) shown = boxes.length >> 1;
    if (shown >= 0 && shown < boxes.length - 1) {
      const head = boxes.slice(0, shown);
      const largest = { ...remainder(head), label: `(the largest ${digits(shown)})` };
      boxes = [...(isCrowd ? [largest] : head), remainder(boxes.slice(shown))];
    }
    let depth = level + 1;
    for (const child of boxes) {
      // Right under the zoomed box even a sliver must be wide enough to click.
      const drawn = Math.max(widthOf(child), level === 0 ? MIN_BOX_PIXELS / pixels : 0);
      if (drawn * pixels >= 1) {
        depth = Math.max(depth, drawBox([...path, child], Math.min(left, 1 - drawn), drawn, pixels));
      }
      left += widthOf(child);
    }
    return depth;
  }

  function draw() {
    const pixels = levels.clientWidth;
    levels.replaceChildren();
    levels.style.setProperty("--levels", String(drawBox(zoomPath, 0, 1, pixels)));
    trail.replaceChildren();
    zoomPath.forEach((box, index) => {
      add(trail, "button", caption(box)).onclick = () => zoom(zoomPath.slice(0, index + 1));
    });
    details.textContent = description(zoomPath[zoomPath.length - 1]);
  }

  // Wherever the focus is, Escape goes to the picture that was zoomed last and still is.
  addEventListener("keydown", (event) => {
    if (event.key !== "Escape" || Number(figure.dataset.zoomOrder) !== latestZoom()) return;
    // Once this picture is zoomed out, the next would take the same key.
    event.stopImmediatePropagation();
    zoom(zoomPath.slice(0, -1));
  });
  addEventListener("resize", draw);
  draw();
})();
