// Takes one step with an element. Most steps return a verdict: `wait` is what may pass, and `refuse` what will not.
((step, element, argument) => {
  const parentOf = (node) => node.assignedSlot ?? node.parentElement ?? node.parentNode?.host;
  const lineage = (node) => {
    const line = [];
    for (; node; node = parentOf(node)) line.push(node);
    return line;
  };
  const describe = (node) => `<${node.localName}${node.id ? "#" + node.id : [...node.classList].slice(0, 2).map((name) => "." + name).join("")}>`.slice(0, 100);
  const boxesOf = (node) => [...node.getClientRects()].filter((box) => box.width > 0 && box.height > 0);
  const isShown = (node) => node.checkVisibility({ visibilityProperty: true }) && boxesOf(node).length > 0;
  const isDisabled = (node) => lineage(node).some((each) => (each.matches(":disabled") && each.localName !== "fieldset") || each.ariaDisabled === "true");
  const announce = (field) => {
    for (const type of ["input", "change"]) field.dispatchEvent(new Event(type, { bubbles: true, composed: true }));
    return { done: true };
  };

  // What is in the way of a click on target at a point, if anything.
  const obstacleAt = (target, x, y) => {
    let hit = target.getRootNode().elementFromPoint(x, y);
    for (let inner; (inner = hit?.shadowRoot?.elementFromPoint(x, y)) && inner !== hit; ) hit = inner;
    if (!hit) return "is out of view";
    // Text in a slot counts as its host's.
    const isSlotted = hit === target.getRootNode().host && target.querySelector("slot");
    return isSlotted || lineage(hit).some((each) => each === target || each.control === target) ? "" : `is covered by ${describe(hit)}`;
  };
  const aimAt = (target) => {
    let wait = "is out of view";
    for (const box of boxesOf(target).slice(0, 10)) {
      const [left, top] = [Math.max(box.left, 0), Math.max(box.top, 0)];
      const [width, height] = [Math.min(box.right, innerWidth) - left, Math.min(box.bottom, innerHeight) - top];
      for (const [across, down] of width > 0 && height > 0 ? [[0.5, 0.5], [0.15, 0.15], [0.85, 0.85], [0.85, 0.15], [0.15, 0.85]] : []) {
        const [x, y] = [left + width * across, top + height * down];
        if (!(wait = obstacleAt(target, x, y))) return { x, y };
      }
    }
    return { wait };
  };

  const choose = (select, text) => {
    const options = [...select.options];
    const option = options.find((each) => each.label.trim() === text.trim()) ?? options.find((each) => each.value === text);
    if (!option) return { refuse: `has no such option; it has ${options.slice(0, 20).map((each) => JSON.stringify(each.label.slice(0, 40))).join(", ")}` };
    if (option.matches(":disabled")) return { wait: "has that option disabled" };
    select.focus();
    select.selectedIndex = option.index;
    return announce(select);
  };
  const formats = { date: "2030-12-31", time: "23:59", "datetime-local": "2030-12-31T23:59", month: "2030-12", week: "2030-W52", color: "#ff8800", range: "a number in its range" };
  const setValue = (field, text) => {
    const before = field.value;
    field.focus();
    field.value = text;
    if (field.value.toLowerCase() === text.toLowerCase()) return announce(field);
    field.value = before;
    return { refuse: `is of type ${field.type}, and takes a value such as ${formats[field.type]}` };
  };
  const isFileInput = (node) => node?.localName === "input" && node.type === "file";

  const steps = {
    // Prefers a match that is shown. Open shadow trees come after the document.
    find(selector) {
      let first = null;
      const roots = [document];
      for (const root of roots) {
        // The first match is usually the answer, and finding it does not search the rest of the page.
        const match = root.querySelector(selector);
        const shown = match && (isShown(match) ? match : [...root.querySelectorAll(selector)].find(isShown));
        if (shown) return shown;
        first ??= match;
        for (const each of root.querySelectorAll("*")) if (each.shadowRoot) roots.push(each.shadowRoot);
      }
      return first;
    },
    own: (node) => (node.isConnected && node.ownerDocument === document ? (node.nodeType === Node.ELEMENT_NODE ? node : parentOf(node)) : null),
    // Gives a point at which a click reaches the element. A checkbox is often hidden, and drawn by its label.
    aim(target, scroll) {
      if (target.localName === "option" && !isShown(target)) return { refuse: "is an option; type its label into its select" };
      if (isDisabled(target)) return { wait: "is disabled" };
      const drawn = getComputedStyle(target).display === "contents" ? target.children : [];
      let verdict = { wait: "is not visible" };
      for (const each of [target, ...(target.labels ?? []), ...drawn].filter(isShown)) {
        if (!scroll && !(verdict = aimAt(each)).wait) break;
        each.scrollIntoView({ block: "center", inline: "center", behavior: "instant" });
        if (!(verdict = { ...aimAt(each), scrolled: true }).wait) break;
      }
      return verdict;
    },
    // Turns a point of a frame into one of the document that holds the frame.
    lift(frame, point) {
      const [box, style] = [frame.getBoundingClientRect(), getComputedStyle(frame)];
      const x = box.left + ((frame.clientLeft + parseFloat(style.paddingLeft) + point.X) * box.width) / frame.offsetWidth;
      const y = box.top + ((frame.clientTop + parseFloat(style.paddingTop) + point.Y) * box.height) / frame.offsetHeight;
      return isShown(frame) ? { x, y, wait: obstacleAt(frame, x, y) } : { wait: "is in a frame that is not visible" };
    },
    // Selects a field's text, for keys to replace it. A field that takes no keys is set here.
    edit(target, text) {
      const field = target.control ?? target;
      const isInput = field.localName === "input";
      if (isFileInput(field)) return { refuse: "is a file input; choose files for it" };
      if (isInput ? /^(checkbox|radio|button|submit|reset|image|hidden)$/.test(field.type) : !field.matches("textarea, select") && !field.isContentEditable) {
        return { refuse: `${describe(field)} takes no text; click it, or name a field` };
      }
      if (isDisabled(field)) return { wait: "is disabled" };
      if (field.localName === "select") return choose(field, text);
      if (!isShown(field)) return { wait: "is not visible" };
      if (field.readOnly) return { wait: "is read-only" };
      if (isInput && Object.hasOwn(formats, field.type)) return setValue(field, text);
      if (field.type === "number" && Number.isNaN(Number(text))) return { refuse: "takes only a number" };
      const focused = field.isContentEditable ? lineage(field).findLast((each, i, line) => line.slice(0, i + 1).every((inner) => inner.isContentEditable)) : field;
      focused.focus();
      if (field.select) field.select();
      else getSelection().selectAllChildren(field);
      // Or else the text would go into another field.
      return focused.getRootNode().activeElement === focused ? {} : { wait: "does not take the focus" };
    },
    fileInput: (target) => [target, target.control, ...target.querySelectorAll("input")].find(isFileInput) ?? null,
    opensChooser: (target) => (target.matches("textarea, select, input:not([type=button], [type=image])") ? { refuse: `${describe(target)} is no file input` } : {}),
    takesFiles(input, count) {
      if (input.webkitdirectory) return { refuse: "takes a folder, and only files can be chosen" };
      if (count > 1 && !input.multiple) return { refuse: "takes only one file" };
      return isDisabled(input) ? { wait: "is disabled" } : {};
    },
    // Gives the element's place in its document.
    measure(target) {
      if (isShown(target)) target.scrollIntoView({ block: "nearest", inline: "nearest", behavior: "instant" });
      const box = target.getBoundingClientRect();
      return isShown(target) ? { x: box.left + scrollX, y: box.top + scrollY, width: box.width, height: box.height } : null;
    },
  };
  return steps[step](element, argument);
})
