// Returns the object through which the server reads and fills in one document. It lives in Cubby's isolated world, and ends
// with the document, so text that is given to it cannot reach the next page, as keys sent to the tab could.
({ dom, fields, steps }) => {
  const buttonWait = 3000;
  const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
  const hasFocus = (field) => field.getRootNode().activeElement === field;
  // lastButtons are those of the latest look. typed holds what was put in each kind of field, until it is submitted.
  let lastButtons = [];
  const typed = new Map();

  function find(selectors) {
    dom.findRoots();
    const buttons = dom.findButtons();
    return { ...fields.findFields(selectors, buttons), buttons };
  }

  function click(element) {
    const box = element.getBoundingClientRect();
    const where = {
      bubbles: true,
      cancelable: true,
      composed: true,
      clientX: box.x + box.width / 2,
      clientY: box.y + box.height / 2,
    };
    element.dispatchEvent(new PointerEvent("pointerdown", { ...where, pointerType: "mouse", isPrimary: true }));
    element.dispatchEvent(new MouseEvent("mousedown", where));
    element.focus();
    element.dispatchEvent(new PointerEvent("pointerup", { ...where, pointerType: "mouse", isPrimary: true }));
    element.dispatchEvent(new MouseEvent("mouseup", where));
    element.dispatchEvent(new MouseEvent("click", where));
  }
  // The click may end the document, which would lose the answer to the server.
  const clickSoon = (element) => setTimeout(() => click(element));

  // insert types text at the caret, between the events of one key. Pages enable their button on those.
  function insert(field, text, key) {
    const keyCode = key.length === 1 ? key.toUpperCase().charCodeAt(0) : 0;
    const fire = (type) =>
      field.dispatchEvent(new KeyboardEvent(type, { key, keyCode, bubbles: true, cancelable: true, composed: true }));
    // A widget that cancels a character's key puts the character in by itself.
    const isLeftToBrowser = (fire("keydown") && fire("keypress")) || key.length !== 1;
    // Without the focus, which a dialog may hold, the command would write into another field.
    if (isLeftToBrowser && !(hasFocus(field) && document.execCommand("insertText", false, text))) {
      field.value = key.length === 1 && field.maxLength !== 1 ? field.value + text : text;
      field.dispatchEvent(new InputEvent("input", { bubbles: true, composed: true, inputType: "insertText", data: text }));
    }
    fire("keyup");
  }

  function fill({ kind, text, selectors }) {
    const first = find(selectors)[kind];
    if (!first) return false;
    // A click may make the field writable, or put the real field in its place.
    click(first);
    const field = find(selectors)[kind] ?? first;
    field.focus();
    typed.set(kind, text);
    // Typing the user again might take the form back to its first step.
    if (field.value === text) return true;
    field.select?.();
    insert(field, text, "Unidentified");
    field.dispatchEvent(new Event("change", { bubbles: true }));
    return true;
  }

  async function fillCode({ text, selectors }) {
    const { code } = find(selectors);
    if (code.length === 0) return false;
    const room = code.length > 1 ? code.length : code[0].maxLength;
    const characters = [...(room > 0 && text.length > room ? text.replace(/[\s-]/g, "") : text)];
    for (const [at, character] of characters.entries()) {
      const boxes = code.every((box) => box.isConnected) ? code : find(selectors).code;
      const field = boxes[Math.min(at, boxes.length - 1)];
      if (!field) return false;
      if (at < boxes.length) {
        click(field);
        field.select?.();
      }
      insert(field, character, character);
      // The page draws one character before it takes the next.
      if (at < characters.length - 1) await pause(10);
    }
    return true;
  }

  // refill puts back what the page has wiped by drawing itself again, and reports whether all was still there.
  function refill(found, selectors) {
    const wiped = [...typed].filter(([kind]) => found[kind]?.value === "");
    for (const [kind, text] of wiped) fill({ kind, text, selectors });
    return wiped.length === 0;
  }

  // submit returns "clicked", "enter" where that key is the only way, "gone", "wiped" or "disabled".
  async function submit({ kind, selectors }) {
    const deadline = performance.now() + buttonWait;
    for (let rounds = 0; ; rounds++) {
      await pause(rounds === 0 ? 20 : 100);
      const found = find(selectors);
      const field = [found[kind]].flat().at(-1);
      if (!field) return "gone";
      const button = selectors.submit ? dom.shown(selectors.submit)[0] : fields.findSubmit(field, found.buttons);
      // Some pages check a field, and enable the button, only when the focus leaves it.
      if (button) field.blur();
      const isFilled = refill(found, selectors);
      if (isFilled && !(button && dom.isDisabled(button))) {
        typed.clear();
        if (button) clickSoon(button);
        return button ? "clicked" : "enter";
      }
      if (performance.now() > deadline && rounds >= 5) return isFilled ? "disabled" : "wiped";
    }
  }

  return {
    look(request) {
      dom.findRoots();
      // A selector that is not valid must be reported even before its step.
      for (const selector of Object.values(request.selectors)) if (selector) document.querySelector(selector);
      const { view, buttons } = steps.describe(request);
      lastButtons = buttons;
      return { ...view, origin: self.origin, isLoading: document.readyState === "loading" };
    },
    asksForPassword() {
      dom.findRoots();
      return fields.findPasswords(fields.findInputs()).length > 0 && find({}).password !== undefined;
    },
    asksForSecret() {
      dom.findRoots();
      const { view } = steps.describe({ selectors: {}, user: "", atLoginHost: false });
      return view.password || view.code;
    },
    fill,
    fillCode,
    submit,
    // focus reports whether the field holds the focus, so that a key can be sent to it.
    focus({ kind, selectors }) {
      const field = [find(selectors)[kind]].flat().at(-1);
      field?.focus();
      return field !== undefined && hasFocus(field);
    },
    remember() {
      for (const box of fields.findRememberBoxes()) box.click();
      return true;
    },
    press({ index }) {
      const button = lastButtons[index];
      if (!button?.isConnected) return false;
      // The login is followed in this tab.
      if (button.matches("a[target=_blank]")) button.target = "_top";
      clickSoon(button);
      return true;
    },
    isShown: (element) => dom.isShown(element),
    addRootOf(node) {
      const root = node.getRootNode();
      const isNew = root instanceof ShadowRoot && root.mode === "closed" && !dom.closedRoots.has(root);
      if (isNew) dom.closedRoots.add(root);
      return isNew;
    },
  };
};
