// Answers what depends on where the browser has drawn things: who can see them, their order, and how two texts adjoin.
(() => {
  const range = document.createRange();
  const { scrollX, scrollY } = window;
  const parentOf = (node) => node.assignedSlot ?? node.parentElement ?? node.parentNode?.host;
  const isOutOfFlow = (style) => /^(absolute|fixed)$/.test(style.position);

  // Returns the boxes of a text node, one for each line.
  const linesOf = (node) => {
    range.selectNodeContents(node);
    return range.getClientRects();
  };
  // Style is an element's computed style. Each read of one is slow, so the values that are needed often are kept.
  class Style {
    #position;
    #visibility;
    #whiteSpace;
    #size;
    constructor(node, pseudo) {
      this.all = getComputedStyle(node, pseudo);
      this.display = this.all.display;
    }
    // Positioning makes a box a block, so an inline one can be at most "relative", which is of no concern here.
    get position() {
      return (this.#position ??= this.display === "inline" ? "static" : this.all.position);
    }
    get isVisible() {
      return (this.#visibility ??= this.all.visibility) === "visible";
    }
    get keepsLines() {
      return (this.#whiteSpace ??= this.all.whiteSpaceCollapse) !== "collapse";
    }
    get size() {
      return (this.#size ??= parseFloat(this.all.fontSize));
    }
    get float() {
      return this.display === "inline" ? "none" : this.all.float;
    }
  }

  // Run is the text of one node. Its boxes are costly, so they are measured only when they are asked for.
  class Run {
    #isMeasurable;
    #lines;
    constructor(node, text, context, isScript) {
      this.node = node;
      this.text = text;
      this.size = context.style.size;
      this.lines = context.style.keepsLines || undefined;
      this.inCode = context.inCode;
      this.isScript = isScript;
      this.#isMeasurable = !context.inMath;
    }
    get first() {
      this.#lines ??= this.#isMeasurable ? linesOf(this.node) : [];
      return this.#lines[0];
    }
    get last() {
      return this.first && this.#lines[this.#lines.length - 1];
    }
  }
  const boxOf = (node, style) => {
    if (style && style.display !== "contents") return node.getBoundingClientRect();
    range.selectNodeContents(node);
    return range.getBoundingClientRect();
  };
  // A pseudo-element cannot be measured, but a ::before starts where its element does, and an ::after ends there.
  const pseudoBoxes = (node, pseudo, style) => {
    const boxes = node.getClientRects();
    const box = boxes[pseudo === "::before" ? 0 : boxes.length - 1];
    if (!box) return {};
    const [left, right] = [parseFloat(style.all.paddingLeft) || 0, parseFloat(style.all.paddingRight) || 0];
    const inner = new DOMRect(box.x + left, box.y, box.width - left - right, box.height);
    return pseudo === "::before" ? { first: inner } : { last: inner };
  };
  const shareLine = (a, b) => Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > Math.min(a.height, b.height) / 4;

  // Many pages fade a section in when it is scrolled to. Such text is as good as shown.
  const willFadeIn = (node, style) => {
    const isFading = (animation) => animation.playState === "running" || animation.pending;
    if (node.getAnimations().some(isFading)) return true;
    if (isOutOfFlow(style) || node.getBoundingClientRect().top < innerHeight * 0.8) return false;
    return style.all.transform !== "none" || style.all.animationName !== "none" || parseFloat(style.all.transitionDuration) > 0;
  };
  const isClippedAway = (style) => {
    if (/^(inset\((50|100)%\)|circle\(0(px|%)[ )])/.test(style.all.clipPath)) return true;
    if (!isOutOfFlow(style) || style.all.clip === "auto") return false;
    const [top, right, bottom, left] = style.all.clip.slice("rect(".length).split(",").map(parseFloat);
    return right - left <= 1 || bottom - top <= 1;
  };
  // Reports whether an element is laid out, but hides all that is in it.
  const hidesAll = (node, style) => (style.all.opacity === "0" && !willFadeIn(node, style)) || isClippedAway(style);
  // Reports whether an element has no room for its content, and cuts off what overflows.
  const isCollapsed = (node, style) => {
    if (style.display === "inline" || style.display === "contents" || style.all.overflow === "visible") return false;
    // The body's overflow is the window's. A rule is thin, and an image that has yet to load has no size.
    if (/^(body|hr|img)$/.test(node.localName)) return false;
    const box = node.getBoundingClientRect();
    return (box.width <= 1 && style.all.overflowX !== "visible") || (box.height <= 1 && style.all.overflowY !== "visible");
  };
  // Reports whether a positioned element is drawn outside a collapsed ancestor.
  const escapes = (node, style, collapsed) =>
    style.position === "fixed" || (style.position === "absolute" && !collapsed.contains(node.offsetParent));

  // Reports whether an element may have been moved off the screen, or shrunk to nothing.
  const isDisplaced = (style) => {
    if (style.display === "inline" || style.display.startsWith("table-")) return false;
    if (isOutOfFlow(style)) return true;
    const { all } = style;
    if (style.position === "relative" && Math.min(parseFloat(all.left), parseFloat(all.top)) < -100) return true;
    return all.transform !== "none" || all.scale !== "none" || all.textIndent.startsWith("-");
  };
  // Reports whether a text is left of the page or above it, where no scrolling reaches.
  const isOffScreen = (node, box) => {
    let [right, bottom] = [box.right + scrollX, box.bottom + scrollY];
    if (right > 0 && bottom > 0) return false;
    let isPositioned = false;
    for (let outer = parentOf(node); outer; outer = parentOf(outer)) {
      const style = getComputedStyle(outer);
      // Carousels and smooth scrollers move their content with a transform.
      if (!isPositioned && !isOutOfFlow(style) && style.transform !== "none") return false;
      isPositioned ||= isOutOfFlow(style);
      const isRoot = outer === document.documentElement;
      if (isRoot ? getComputedStyle(document.body ?? outer).direction === "rtl" : style.overflow !== "visible") {
        right += outer.scrollWidth - outer.clientWidth;
        bottom += isRoot ? 0 : outer.scrollHeight - outer.clientHeight;
      }
    }
    return right <= 0 || bottom <= 0;
  };

  const mayReorder = (node, style, children) => {
    if (children.length < 2) return false;
    const display = style.display;
    if (display === "table-row" || display === "table-row-group") return false;
    if (display.endsWith("grid")) return true;
    if (display.endsWith("flex")) {
      return style.all.flexFlow.includes("reverse") || children.some((child) => child.style && child.style.all.order !== "0");
    }
    if (display.endsWith("table")) return children.some((child) => /(header|footer)-group/.test(child.style?.display));
    // A float beside a long text is a sidebar, and has no place in its order.
    return children.some((child) => child.style?.float === "right") && node.textContent.length < 200;
  };
  // Sorts children, each a node with its style, as a person reads them. It returns the same array if they are in order.
  const inReadingOrder = (node, style, children) => {
    if (!mayReorder(node, style, children)) return children;
    const direction = style.all.direction === "rtl" ? -1 : 1;
    const compare = ({ box: a }, { box: b }) => {
      if (a.bottom <= b.top + 1) return -1;
      if (b.bottom <= a.top + 1) return 1;
      if (a.right <= b.left + 1) return -direction;
      return b.right <= a.left + 1 ? direction : 0;
    };
    const placed = children
      .map((child, index) => ({ index, box: boxOf(child.node, child.style) }))
      .filter(({ box }) => box.width > 0 && box.height > 0);
    const sorted = placed.toSorted(compare);
    if (sorted.every((each, i) => each === placed[i])) return children;
    const result = [...children];
    placed.forEach(({ index }, i) => (result[index] = children[sorted[i].index]));
    return result;
  };

  const gapBetween = (before, run) => Math.max(run.first.left - before.last.right, before.last.left - run.first.right);
  const digitsMeet = (before, run) => /\d\s*$/.test(before.text.slice(-8)) && /^\s*\d/.test(run.text);

  // Reports whether the room between two runs on a line reads as a space.
  const standApart = (before, run) => {
    const gap = gapBetween(before, run) / Math.min(before.size, run.size);
    if (gap < 0.1) return false;
    if (digitsMeet(before, run)) return true;
    // The padding of a code span or a highlight does not set its punctuation apart.
    const isPunctuation = /[([{"“‘]$/.test(before.text.slice(-1)) || /^([)\]}"”’]|[.,;:!?](?!\d))/.test(run.text);
    return gap > (isPunctuation || before.inCode || run.inCode ? 0.7 : 0.22);
  };

  // Returns "sup", "sub" or "small" for a short run that is set off from the plain run before it, or else "".
  const scriptOf = (plain, before, run, touches) => {
    const isNumber = digitsMeet(before, run);
    if (run.size > plain.size || !(touches || isNumber) || run.text.trim().length > 12) return "";
    if (!shareLine(plain.last, run.first) || gapBetween(before, run) > plain.size * (isNumber ? 0.5 : 0.2)) return "";
    // A word goes on after a drop cap.
    if (run.size < plain.size / 2 && /\p{L}$/u.test(plain.text.slice(-2))) return "";
    // In common fonts about a fifth of a line's box is below the baseline.
    const baselineOf = (box) => box.bottom - box.height / 5;
    const rise = (baselineOf(plain.last) - baselineOf(run.first)) / plain.size;
    const isSmaller = run.size < plain.size * 0.9;
    if (Math.abs(rise) > (isSmaller ? 0.14 : 0.22)) return rise > 0 ? "sup" : "sub";
    return isNumber && isSmaller ? "small" : "";
  };
  // Reports whether a number goes on in a larger font, as in a small 1 before a large 5.
  const growsInNumber = (before, run) => before.size < run.size * 0.9 && digitsMeet(before, run);

  return {
    Style, Run, isOutOfFlow, linesOf, shareLine, hidesAll, isClippedAway, isCollapsed, escapes, isDisplaced, isOffScreen,
    parentOf, pseudoBoxes, inReadingOrder, digitsMeet, standApart, scriptOf, growsInNumber,
  };
})
