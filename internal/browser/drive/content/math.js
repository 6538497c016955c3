// Writes MathML on one line. `visit(child, mark)` writes a child, and `say(text)` adds text of our own.
(() => {
  const write = (node, visit, say) => {
    const children = [...node.children];
    const grouped = (child) => {
      const isToken = /^m[in]$/.test(child?.localName);
      if (!isToken) say("(");
      visit(child);
      if (!isToken) say(")");
    };
    const listed = (opening, separator, closing) => {
      say(opening);
      children.forEach((child, i) => {
        if (i > 0) say(separator);
        visit(child);
      });
      say(closing);
    };
    const scripted = (...marks) => {
      visit(children[0]);
      marks.forEach((mark, i) => visit(children[i + 1], mark));
    };
    switch (node.localName) {
      case "mfrac":
        say("(");
        grouped(children[0]);
        say(parseFloat(node.getAttribute("linethickness")) === 0 ? " choose " : "/");
        grouped(children[1]);
        return say(")");
      case "msqrt":
        return listed("√(", "", ")");
      case "mroot":
        say("root(");
        visit(children[0]);
        say(", ");
        visit(children[1]);
        return say(")");
      case "msup":
      case "mover":
        return scripted("sup");
      case "msub":
      case "munder":
        return scripted("sub");
      case "msubsup":
      case "munderover":
        return scripted("sub", "sup");
      case "mmultiscripts": {
        const split = children.findIndex((child) => child.localName === "mprescripts");
        const scripts = (list) => list.forEach((child, i) => visit(child, i % 2 === 0 ? "sub" : "sup"));
        if (split > 0) scripts(children.slice(split + 1));
        visit(children[0]);
        return scripts(children.slice(1, split > 0 ? split : undefined));
      }
      case "mtable":
        return listed("[", "; ", "]");
      case "mtr":
        return listed("", ", ", "");
      case "mspace":
        return say(" ");
      case "semantics":
        return visit(children[0]);
      default:
        for (const child of node.childNodes) visit(child);
    }
  };

  // KaTeX and MathJax draw a formula with loose glyphs, and put hidden MathML beside it. Only that can be read.
  const isHiddenSource = (node) => node?.firstElementChild?.localName === "math";
  const isDrawing = (node) =>
    node.ariaHidden === "true" &&
    [node.previousElementSibling, node.nextElementSibling].some((each) => isHiddenSource(each) && each.checkVisibility());

  return { write, isHiddenSource, isDrawing };
})
