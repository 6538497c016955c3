// Writes tables, whether tags, ARIA roles or `display` make them.
((out) => {
  const maxSpan = 50;
  const partsByTag = new Map(Object.entries({ table: "table", tr: "row", td: "cell", th: "header", caption: "caption" }));
  const partsByRole = new Map(Object.entries({
    table: "table", grid: "table", treegrid: "table", row: "row", cell: "cell", gridcell: "cell",
    columnheader: "header", rowheader: "header", caption: "caption",
  }));
  const partsByDisplay = new Map(Object.entries({
    table: "table", "inline-table": "table", "table-row": "row", "table-cell": "cell", "table-caption": "caption",
  }));

  // `display: table` with fewer than two rows only lays a page out.
  const hasRows = (node) => {
    const candidates = [...node.querySelectorAll(":scope > *, :scope > * > *")];
    return candidates.filter((each) => getComputedStyle(each).display === "table-row").length > 1;
  };
  // Returns the part that an element has in a table, or "". Within is where the element is: in a "table" or a "row".
  const partOf = (node, role, display, within) => {
    const declared = partsByTag.get(node.localName) ?? partsByRole.get(role);
    const part = declared ?? partsByDisplay.get(display);
    if (part === "table") return declared || hasRows(node) ? part : "";
    if (part === "row" || part === "caption") return within === "table" ? part : "";
    return part && within === "row" ? part : "";
  };

  // A grid has the column that comes next, and for each column the number of rows that a cell above still covers.
  const newGrid = () => ({ column: 0, covered: [] });
  const addCovered = (grid) => {
    for (; grid.covered[grid.column] > 0; grid.column++) {
      grid.covered[grid.column]--;
      out.wrap({ open: "td", span: "up" });
    }
  };
  const row = (grid, fill) => {
    grid.column = 0;
    out.block({ open: "tr" }, () => {
      fill();
      addCovered(grid);
      while (grid.covered.slice(grid.column).some((rows) => rows > 0)) {
        out.wrap({ open: "td" });
        grid.column++;
        addCovered(grid);
      }
    });
  };
  const cell = (grid, node, part, fill) => {
    const columns = Math.min(node.colSpan ?? (parseInt(node.ariaColSpan) || 1), maxSpan);
    const rows = node.rowSpan ?? (parseInt(node.ariaRowSpan) || 1);
    if (columns > 1) out.note(node, `colspan=${columns}`);
    if (rows > 1) out.note(node, `rowspan=${rows}`);
    addCovered(grid);
    out.block({ open: part === "header" ? "th" : "td" }, fill);
    for (let i = 0; i < columns; i++) {
      if (i > 0) out.wrap({ open: "td", span: "left" });
      // A rowspan of 0 reaches the end of its group of rows.
      grid.covered[grid.column++] = rows === 0 ? Infinity : rows - 1;
    }
  };

  return { partOf, newGrid, row, cell };
})
