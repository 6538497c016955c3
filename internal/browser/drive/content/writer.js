// Collects a document's pieces, and puts a space or a break wherever only the layout keeps two texts apart.
// It also keeps notes on single nodes, which the accessibility snapshot uses.
((layout, maxCharacters, maxPieces) => {
  const pieces = [];
  const notes = [];
  let truncated = false;
  let textCount = 0;
  // before is the latest run of text in the block, and plain is the latest that is neither raised nor lowered.
  let before, plain;
  // Since that run there has been white space, or the edge of a box: "inline", or "block" for one like a flex item.
  let spaced = false;
  let edge = "";

  const isFull = () => pieces.length >= maxPieces || maxCharacters <= 0;
  const truncate = () => void (truncated = true);
  const note = (node, words, other) => void (node && notes.push(other ? [node, words, other] : [node, words]));

  const add = (piece) => {
    if (piece.text?.length > maxCharacters) {
      piece.text = piece.text.slice(0, Math.max(maxCharacters, 0)).toWellFormed();
      truncate();
    }
    maxCharacters -= (piece.text?.length ?? 0) + (piece.url?.length ?? 0);
    pieces.push(piece);
  };
  const wrap = (piece, fill) => {
    add(piece);
    fill?.();
    add({ close: true });
  };
  const endLine = () => {
    before = plain = undefined;
    [spaced, edge] = [false, ""];
  };
  const block = (piece, fill) => {
    endLine();
    wrap(piece, fill);
    endLine();
  };
  const crossEdge = (kind) => void (edge = edge === "block" ? edge : kind);
  const space = () => {
    if (before && !spaced) add({ text: " " });
    spaced = true;
  };
  // A separator goes before the elements that have just opened, so that it is not inside a link or a code span.
  const separate = (...separator) => {
    let at = pieces.length;
    while (pieces[at - 1]?.open) at--;
    pieces.splice(at, 0, ...separator);
  };

  // Separates a run from the one before it if the layout does, and returns the mark that its position gives it, if any.
  const place = (run) => {
    if (!before) return "";
    const touches = !spaced && !/^\s/.test(run.text);
    if (!touches && !edge && !layout.digitsMeet(before, run)) return "";
    if (!before.last || !run.first) {
      if (edge && touches) separate({ text: " " });
      return "";
    }
    const sharesLineWith = (other) => other?.last && layout.shareLine(other.last, run.first);
    if (!sharesLineWith(before) && (edge || !sharesLineWith(plain))) {
      // With no edge between them, the line has merely wrapped.
      if (edge === "block") separate({ open: "div" }, { close: true });
      else if (edge && touches) separate({ text: " " });
      if (edge && touches) note(run.node, "apart");
      return "";
    }
    const script = plain?.last && !run.isScript && !run.isEstimate ? layout.scriptOf(plain, before, run, touches) : "";
    if (!touches) return script;
    const isMarkedOff = (script || run.isScript) && before === plain;
    const growsUnmarked = before === plain && layout.growsInNumber(before, run);
    if (!isMarkedOff && (layout.standApart(before, run) || growsUnmarked)) {
      separate({ text: " " });
      note(run.node, "apart");
    } else if (/[\p{L}\p{N}][.,]?$|[-−$€£]$/u.test(before.text.slice(-3)) && /^[.,]?[\p{L}\p{N}]/u.test(run.text)) {
      note(run.node, "joined", before.node);
    }
    return script;
  };

  // Adds a run of text. One that has no boxes, such as that of a ::before, simply follows the text before it.
  const text = (run, marks) => {
    const script = place(run);
    if (script) marks = [...marks, script];
    if (marks.length > 0) note(run.node, marks.join(" "));
    add({ text: run.text, lines: run.lines, marks: marks.length > 0 ? marks : undefined });
    textCount++;
    before = run;
    if (!script && !run.isScript) plain = run.isEstimate ? undefined : run;
    [spaced, edge] = [/\s/.test(run.text.at(-1)), ""];
  };
  // Adds a piece that stands apart from the text around it, such as a field.
  const apart = (piece) => {
    if (before && !spaced) separate({ text: " " });
    if (piece.open) wrap(piece);
    else add(piece);
    add({ text: " " });
    textCount++;
    spaced = true;
  };
  // Notes the box of such a piece, so that what follows on another line is set on another line.
  const occupy = (box) => {
    if (edge === "block" && before?.last && !layout.shareLine(before.last, box)) separate({ open: "div" }, { close: true });
    [before, plain, edge] = [{ text: " ", size: box.height, last: box }, undefined, ""];
  };

  return {
    isFull, truncate, note, wrap, block, endLine, crossEdge, space, text, apart, occupy, add,
    textCount: () => textCount,
    textBefore: () => (before && !spaced ? before : undefined),
    result: () => ({ pieces, notes, truncated }),
  };
})
