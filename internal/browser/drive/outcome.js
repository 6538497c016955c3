// Watches a control through an action. The result's `look()` says what the control holds by then.
((action, target) => {
  const watchToggle = () => {
    const control = target.closest("label")?.control ?? target;
    const isNative = control.localName === "input" && /^(checkbox|radio)$/.test(control.type);
    const isAria = /^(checkbox|radio|switch)$/.test(control.role) && control.ariaChecked !== null;
    // A link or a button in a label does its own job.
    const hasOwnJob = control !== target && target.closest("label :is(a, button)");
    if ((!isNative && !isAria) || hasOwnJob) return null;
    const stateOf = () => {
      const checked = isNative ? (control.indeterminate ? "mixed" : String(control.checked)) : control.ariaChecked;
      return checked === "true" ? "checked" : checked === "mixed" ? "mixed" : "unchecked";
    };
    const before = stateOf();
    if (before === "checked" && (isNative ? control.type : control.role) === "radio") return null;
    return { look: () => ({ stuck: control.isConnected && stateOf() === before ? before : "" }) };
  };

  const isSecret = (field) =>
    field.type === "password" || /password/.test(field.autocomplete) || getComputedStyle(field).webkitTextSecurity !== "none";
  // Code editors and terminals take keys through an unseen textarea, and keep the text elsewhere.
  const isRelay = (field) => {
    if (field.localName !== "textarea") return false;
    const isTiny = (node) => node && Math.min(node.offsetWidth, node.offsetHeight) <= 3;
    const parent = field.parentElement;
    return getComputedStyle(field).opacity === "0" || isTiny(field) || (isTiny(parent) && getComputedStyle(parent).overflow === "hidden");
  };
  const textOf = (field) => {
    if (!field.isContentEditable || field.matches("input, textarea")) return field.value;
    // An editor draws its placeholder as text that cannot be edited.
    const placeholder = field.querySelector("[contenteditable=false]");
    return placeholder?.innerText.trim() === field.innerText.trim() ? "" : field.innerText;
  };

  const watchSelect = (select) => ({
    look: () => {
      const chosen = [...select.selectedOptions];
      return { isSelect: true, texts: chosen.map((option) => option.label), values: chosen.map((option) => option.value) };
    },
  });

  const watchField = (field) => {
    if (isRelay(field)) return null;
    // The keys may go on into other fields: split code boxes move the focus, and some pages replace the field.
    const fields = new Set([field]);
    const listening = new AbortController();
    const note = (event) => {
      const reached = event.composedPath()[0];
      if (reached.matches?.("input, textarea")) fields.add(reached);
    };
    for (const root of new Set([window, field.getRootNode()])) {
      for (const type of ["keydown", "beforeinput"]) root.addEventListener(type, note, { capture: true, signal: listening.signal });
    }
    // A page may turn a password field into a text field meanwhile.
    const wasSecret = isSecret(field);
    return {
      look: () => {
        listening.abort(); // the typing is over
        const connected = [...fields].filter((each) => each.isConnected);
        if (connected.length === 0) return null;
        return {
          texts: connected.map(textOf),
          isSecret: wasSecret || [...fields].some(isSecret),
          isRich: !field.matches("input, textarea"),
          isEmail: field.type === "email",
        };
      },
    };
  };

  if (action === "click") return watchToggle();
  const field = target.control ?? target;
  return field.localName === "select" ? watchSelect(field) : watchField(field);
})
