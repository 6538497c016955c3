// Lists what a document, or a part of it, shows: elements that open and close, text, and the places of the given frames.
// If `last` is a node, the list may end after it. The other scripts of this folder are its modules.
((modules, part, last, maxCharacters, maxPieces, ...frames) => {
  const maxDepth = 500;
  const mathNamespace = "http://www.w3.org/1998/Math/MathML";
  const unread = /^(script|style|noscript|canvas|video|audio|defs|symbol|clipPath|mask|pattern|rp)$/;
  const blockTags = /^(h[1-6]|p|ul|ol|blockquote|pre|br|hr)$/;
  const inlineTags = /^(code|b|strong|i|em)$/;
  const blocksByRole = new Map(Object.entries({ list: "ul", blockquote: "blockquote", separator: "hr" }));
  const marksByRole = new Map(Object.entries({ superscript: "sup", subscript: "sub", deletion: "del", insertion: "ins" }));

  const layout = modules.layout();
  const generated = modules.generated();
  const controls = modules.controls();
  const math = modules.math();
  const out = modules.writer(layout, maxCharacters, maxPieces);
  const tables = modules.tables(out);
  // unseenTexts has the hidden texts so far. One of them may be the only name of an icon.
  const unseenTexts = [];

  const { parentOf } = layout;
  // pathToLast has `last` and its ancestors. It stays empty if aria-owns may move a later node in front of `last`.
  const pathToLast = new Set();
  if (last && !document.querySelector("[aria-owns]")) for (let node = last; node; node = parentOf(node)) pathToLast.add(node);

  const addressOf = (url) =>
    typeof url === "string" && url.length <= 4096 && /^(https?|mailto|tel):/.test(url) ? url : undefined;
  const childrenOf = (node) => {
    if (node.localName === "details" && !node.open) return [...node.querySelectorAll(":scope > summary")];
    const children = node.localName === "slot" ? (node.assignedNodes?.() ?? []) : [];
    if (children.length > 0) return children;
    // This is several times faster than going through childNodes.
    for (let child = (node.shadowRoot ?? node).firstChild; child; child = child.nextSibling) children.push(child);
    return children;
  };
  // On a form, a field named "role" or "children" hides the property of that name.
  const roleOf = (node) => node.getAttribute("role")?.trim().split(" ")[0] ?? "";
  const withStyle = (node) => ({ node, style: node.nodeType === Node.ELEMENT_NODE ? new layout.Style(node) : undefined });
  const hasScript = (marks) => marks.includes("sup") || marks.includes("sub");

  // A context is what an element hands to its children:
  //   style            its computed style
  //   marks            such as "sup" and "del", outermost first
  //   struck           CSS draws a line through the text
  //   hidden           nobody can see what is in it
  //   collapsed        the ancestor, if any, that cuts its content off
  //   within, grid     the place in a table, if any: see tables.js
  //   displaced        it may be off the screen
  //   inCode, inPre    the text is a code span, or a block of code
  //   inMath           the text is part of a formula
  const topContext = {
    style: undefined, depth: 0, marks: [], struck: false, hidden: false, collapsed: undefined, within: "", grid: undefined,
    displaced: false, inCode: false, inPre: false, inMath: false,
  };
  const isUnseen = (context) => context.hidden || Boolean(context.collapsed);
  const marksOf = (context) => (context.struck && !context.marks.includes("del") ? ["del", ...context.marks] : context.marks);

  // Returns "sup" or "sub" if an element's own tag or style raises or lowers it, or else "".
  const scriptOf = (name, style, display, outer) => {
    if (display.startsWith("inline")) {
      const align = style.all.verticalAlign;
      if (align === "super" || align === "sub") return align === "sub" ? "sub" : "sup";
    }
    if (name !== "sup" && name !== "sub") return "";
    const isFlat = style.all.verticalAlign === "baseline" && style.all.position === "static" && style.size === outer.size;
    return isFlat ? "" : name;
  };
  // Shops often strike a price out with a thin pseudo-element across its middle.
  const isStrikeLine = (node, pseudoStyle) => {
    const style = pseudoStyle?.all;
    if (style?.content !== '""' || style.position !== "absolute" || !/^\D{0,8}\d[^]{0,20}$/.test(node.textContent.trim())) return false;
    const box = node.getBoundingClientRect();
    const thickness = parseFloat(style.height) + parseFloat(style.borderTopWidth) + parseFloat(style.borderBottomWidth);
    const level = parseFloat(style.top) / box.height;
    return thickness > 0 && thickness <= 4 && level > 0.3 && level < 0.7 && parseFloat(style.width) > box.width * 0.8;
  };

  const contextOf = (node, role, style, display, outer) => {
    const name = node.localName;
    const context = { ...outer, style, depth: outer.depth + 1 };
    if (outer.collapsed && layout.escapes(node, style, outer.collapsed)) context.collapsed = undefined;
    if (!math.isHiddenSource(node)) {
      context.hidden ||= layout.hidesAll(node, style);
      if (layout.isCollapsed(node, style)) context.collapsed = node;
    }
    // A line is not drawn through a box of its own.
    if (outer.struck && (display.startsWith("inline-") || layout.isOutOfFlow(style) || style.float !== "none")) context.struck = false;
    context.struck ||= style.all.textDecorationLine.includes("line-through");
    context.displaced ||= layout.isDisplaced(style);
    context.inCode ||= /^(code|tt|kbd|samp)$/.test(name);
    context.inPre ||= name === "pre";
    const byTag = /^(s|strike|del)$/.test(name) ? "del" : name === "ins" && !node.querySelector("iframe") ? "ins" : "";
    const own = [byTag, marksByRole.get(role), scriptOf(name, style, display, outer.style)].filter(Boolean);
    for (const mark of own.length > 1 ? new Set(own) : own) {
      if (hasScript([mark]) || !context.marks.includes(mark)) context.marks = [...context.marks, mark];
    }
    return context;
  };

  const visitText = (node, context) => {
    const { style } = context;
    if (!/\S/.test(node.data) && (context.inMath || !style.keepsLines)) {
      // Formulas, flex boxes and tables draw no white space between their children.
      const isDropped = context.inMath || (/flex|grid|table(?!-cell)/.test(style.display) && layout.linesOf(node).length === 0);
      if (!isDropped && !isUnseen(context)) out.space();
      return;
    }
    if (!style.isVisible) return;
    const written = style.keepsLines ? node.data : node.data.replace(/\s+/g, " ");
    const text = generated.transformed(written, style.all, out.textBefore());
    const run = new layout.Run(node, text, context, hasScript(context.marks));
    if (isUnseen(context) || isOutOfSight(run, context)) {
      unseenTexts.push(node);
      return out.note(node, "unseen");
    }
    if (text) out.text(run, marksOf(context));
  };
  const isOutOfSight = (run, context) => {
    // A tiny font may be scaled up, as in a drawing.
    if (run.size < 2) return !(run.first?.height >= 4);
    if (!context.displaced || !run.first) return false;
    return run.last.height < 1 || (layout.isOffScreen(run.node, run.first) && layout.isOffScreen(run.node, run.last));
  };

  // Returns the style of a ::before or an ::after, or undefined if the element has none.
  const pseudoStyleOf = (node, pseudo) => {
    const { content } = getComputedStyle(node, pseudo);
    return content === "none" || content === "normal" ? undefined : new layout.Style(node, pseudo);
  };
  const visitPseudo = (node, pseudo, style, context) => {
    if (!style || isUnseen(context)) return;
    const { size, all } = style;
    if (style.display === "none" || !style.isVisible || all.opacity === "0" || size < 2) return;
    if (layout.isClippedAway(style) || all.transform.startsWith("matrix(0, 0, 0, 0")) return;
    const text = generated.transformed(generated.textOf(node, pseudo, all.content), all).replace(/[\s\u200b]+/g, " ");
    if (!text.trim()) return void (text && style.display === "inline" && out.space());

    const marks = [...marksOf(context)];
    const isSmallNumber = /^\d/.test(text) && size < context.style.size * 0.9;
    const script = scriptOf("", style, style.display) || (isSmallNumber ? "small" : "");
    if (script) marks.push(script);
    if (all.textDecorationLine.includes("line-through") && !marks.includes("del")) marks.unshift("del");
    const isDetached = layout.isOutOfFlow(style) || !style.display.startsWith("inline");
    const spaceAt = (side) => {
      const room = parseFloat(all["margin" + side]) + parseFloat(all["padding" + side]);
      if (isDetached || room > size * 0.1) out.space();
    };
    spaceAt("Left");
    out.text({ text, size, isEstimate: true, ...layout.pseudoBoxes(node, pseudo, context.style) }, marks);
    spaceAt("Right");
  };

  const visitChildren = (node, context) => {
    const [before, after] = [pseudoStyleOf(node, "::before"), pseudoStyleOf(node, "::after")];
    if (isStrikeLine(node, before) || isStrikeLine(node, after)) context = { ...context, struck: true };
    const children = childrenOf(node).map(withStyle);
    const ordered = layout.inReadingOrder(node, context.style, children);
    if (ordered !== children) noteOrder(node, ordered);
    visitPseudo(node, "::before", before, context);
    for (const child of ordered) {
      visit(child, context);
      if (ordered === children && pathToLast.has(child.node)) break;
    }
    visitPseudo(node, "::after", after, context);
  };
  // Tells the snapshot which text follows which, in a short line that CSS has reordered.
  const noteOrder = (node, ordered) => {
    if (node.textContent.length > 200) return;
    const textsIn = (each) => (each.nodeType === Node.TEXT_NODE ? [each] : [...each.childNodes].flatMap(textsIn));
    const texts = ordered.flatMap((child) => textsIn(child.node)).filter((each) => /\S/.test(each.data));
    texts.forEach((each, i) => out.note(each, `rank=${i + 1}`, node));
  };

  // Writes an element's content. If that is only an icon, its name for screen readers stands in for it.
  const visitContent = (node, role, context) => {
    const [texts, unseen] = [out.textCount(), unseenTexts.length];
    visitChildren(node, context);
    if (out.textCount() > texts || isUnseen(context) || !context.style.isVisible) return;
    const isControl = /^(a|button)$/.test(node.localName) || /^(link|button|img|image)$/.test(role);
    const showsIcon = () => context.style.all.backgroundImage !== "none" || node.querySelector(":scope > :is(svg, img, i)");
    if (!isControl && !(unseenTexts.length > unseen && showsIcon())) return;
    const name = node.ariaLabel || unseenTexts.slice(unseen).map((each) => each.data).join(" ");
    const box = node.getBoundingClientRect();
    if (!name.trim() || box.right + scrollX <= 0 || box.bottom + scrollY <= 0) return;
    out.occupy(box);
    out.apart({ text: name.replace(/\s+/g, " ").trim() });
  };

  // Writes a control's state or value, and reports whether that is all there is to the element.
  const visitControl = (node, role, context) => {
    const isShown = context.style.isVisible && !isUnseen(context);
    const show = (piece) => {
      out.occupy(node.getBoundingClientRect());
      out.apart(piece);
    };
    // A checkbox is often hidden, and drawn by its label or its wrapper.
    if (controls.isToggle(node)) {
      const isDrawn = isShown || node.parentElement?.checkVisibility({ opacityProperty: true, visibilityProperty: true });
      if (isDrawn && !context.inPre && (!context.collapsed || context.collapsed === node)) show({ state: controls.stateOf(node) });
      return true;
    }
    const labelled = node.localName === "label" ? node.control : undefined;
    const drawsToggle = controls.isToggle(labelled) && !labelled.checkVisibility();
    const state = drawsToggle ? controls.stateOf(labelled) : controls.stateOf(node, role);
    if (state && isShown) show({ state });

    const caption = controls.captionOf(node);
    const value = caption ?? controls.valueOf(node, role, context.style.all);
    if (value && isShown) show({ text: value, marks: caption ? undefined : ["field"], lines: value.includes("\n") });
    else if (value === "") out.space();
    return value !== undefined && /^(input|textarea|select|progress|meter)$/.test(node.localName);
  };

  const visitMath = (node, context) => {
    const inner = { ...context, inMath: true };
    const visitPart = (child, mark) => child && visit(withStyle(child), mark ? { ...inner, marks: [...inner.marks, mark] } : inner);
    const say = (text) => text && !isUnseen(context) && out.text({ text }, marksOf(context));
    const write = () => math.write(node, visitPart, say);
    if (node.localName === "math" && context.style.display.startsWith("block")) out.block({ open: "div" }, write);
    else if (node.localName !== "mphantom") write();
  };

  // Writes an element that is part of a table, and reports whether it is one.
  const visitTablePart = (node, role, display, context) => {
    const fill = (changes) => () => visitContent(node, role, { ...context, ...changes });
    const tablePart = tables.partOf(node, role, display, context.within);
    if (tablePart === "table") out.block({ open: "table" }, fill({ within: "table", grid: tables.newGrid() }));
    else if (tablePart === "row") tables.row(context.grid, fill({ within: "row" }));
    else if (tablePart === "caption") out.block({ open: "caption" }, fill({ within: "" }));
    else if (tablePart) tables.cell(context.grid, node, tablePart, fill({ within: "" }));
    else if (display.endsWith("-group") && context.within === "table") fill({ grid: tables.newGrid() })();
    else if (context.within && node.querySelector("tr, td, th, [role=row], [role$=cell], [role$=header]")) fill()();
    else return false;
    return true;
  };

  // Returns the tag of the Markdown block that an element is, or undefined.
  const blockTagOf = (node, role) => {
    if (role === "heading") return "h" + (/^[1-6]$/.test(node.ariaLevel) ? node.ariaLevel : 2);
    if (blockTags.test(node.localName)) return node.localName;
    return node.localName === "menu" ? "ul" : blocksByRole.get(role);
  };
  // Returns how an element's box sets it off: "" not at all, "inline" or "block" if it may share a line, else "line".
  const edgeOf = (node, style, display, outer) => {
    if (node.localName === "tspan") return "inline";
    if (/^(inline|contents|ruby)/.test(display)) return display.startsWith("inline-") ? "inline" : "";
    // A button that floats over a block of code is no part of its last line.
    if (outer.inPre) return "line";
    const isItem = /flex|grid|contents/.test(outer.style.display) || display === "table-cell" || node.ownerSVGElement;
    return isItem || style.float !== "none" || layout.isOutOfFlow(style) ? "block" : "line";
  };

  const visitElement = (node, style, outer) => {
    const [name, display, role] = [node.localName, style.display, roleOf(node)];
    if (unread.test(name) || (display !== "contents" && !node.checkVisibility())) return;
    if ((display !== "inline" && style.all.contentVisibility === "hidden") || math.isDrawing(node)) return;
    const context = contextOf(node, role, style, display, outer);
    const isShown = style.isVisible && !isUnseen(context);
    if (frames.includes(node)) return isShown && out.block({ open: "div" }, () => out.add({ frame: frames.indexOf(node) + 1 }));
    if (name === "iframe") return;
    if (node.namespaceURI === mathNamespace) return visitMath(node, context);
    if (visitTablePart(node, role, display, context)) return;

    let fill = () => visitControl(node, role, context) || visitContent(node, role, context);
    if (name === "img") fill = () => isShown && node.alt && visitImage(node);
    if (name === "rt") return isShown && visitRubyText(node, context);
    const tag = isUnseen(context) ? undefined : blockTagOf(node, role);
    if (tag) return out.block({ open: tag }, fill);
    if (!isUnseen(context) && (name === "li" || role === "listitem" || (display === "list-item" && name !== "summary"))) {
      return out.block({ open: "li", text: generated.markerOf(node, style.all) }, fill);
    }

    let write = fill;
    if (name === "a") write = () => out.wrap({ open: "a", url: addressOf(node.href) }, fill);
    else if (inlineTags.test(name)) write = () => out.wrap({ open: name }, fill);
    const edge = edgeOf(node, style, display, outer);
    if (edge === "line" && !isUnseen(context)) return out.block({ open: "div" }, write);
    // What nobody sees must not split the text around it.
    const crossEdge = () => edge && !isUnseen(context) && !(math.isHiddenSource(node) && layout.isOutOfFlow(style)) && out.crossEdge(edge);
    crossEdge();
    write();
    crossEdge();
  };
  const visitImage = (node) => {
    out.occupy(node.getBoundingClientRect());
    out.apart({ open: "img", url: addressOf(node.currentSrc || node.src), text: node.alt });
  };
  const visitRubyText = (node, context) => {
    out.text({ text: `(${node.textContent.trim()})` }, marksOf(context));
  };

  const visit = ({ node, style }, context) => {
    if (out.isFull() || context.depth > maxDepth) return out.truncate();
    if (node.nodeType === Node.TEXT_NODE) visitText(node, context);
    else if (style) visitElement(node, style, context);
  };

  // A part has the marks of its ancestors: the price in a struck-out box is struck out.
  const contextAround = (node) => {
    const parent = parentOf(node);
    if (!parent) return { ...topContext, style: new layout.Style(node) };
    const style = new layout.Style(parent);
    const context = contextOf(parent, roleOf(parent), style, style.display, contextAround(parent));
    return { ...context, depth: 0, hidden: false, collapsed: undefined };
  };

  const root = part ?? document.body ?? document.documentElement;
  if (root) visit(withStyle(root), contextAround(root));
  return out.result();
})
