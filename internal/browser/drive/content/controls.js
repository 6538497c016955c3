// Says what state a control shows, whether it is a native one or has an ARIA role.
(() => {
  const isToggle = (node) => node?.localName === "input" && /^(checkbox|radio)$/.test(node.type);

  // Returns "checked", "unchecked" or "mixed", or "" for an element that has no such state to show.
  const stateOf = (node, role) => {
    if (isToggle(node)) {
      if (node.indeterminate && node.type === "checkbox") return "mixed";
      return node.checked ? "checked" : "unchecked";
    }
    if (!role && node.localName !== "button") return "";
    const states = { true: "checked", mixed: "mixed" };
    const stateFor = (value) => (Object.hasOwn(states, value) ? states[value] : "");
    // A wrapper with a role often repeats the state of a native input in it.
    if (/^(checkbox|radio|switch|menuitemcheckbox|menuitemradio)$/.test(role)) {
      const native = node.querySelector("input:is([type=checkbox], [type=radio])");
      return native?.checkVisibility() ? "" : stateFor(node.ariaChecked) || "unchecked";
    }
    return stateFor(node.ariaPressed ?? node.ariaSelected);
  };

  // A page may show a password as text for a while, and then only `autocomplete` tells.
  const isSecret = (field, style) =>
    field.type === "password" || /password/.test(field.autocomplete) || style.webkitTextSecurity !== "none";
  const share = (value, most) => `${value} of ${most}`;

  // Returns the value that a field or a gauge shows, or undefined for any other element.
  const valueOf = (node, role, style) => {
    switch (node.localName) {
      case "select":
        return [...(node.selectedOptions ?? [])].map((option) => option.label).join(", ");
      case "progress":
        return node.position < 0 ? "in progress" : share(node.value, node.max);
      case "meter":
        return share(node.value, node.max);
      case "input":
      case "textarea":
        if (isToggle(node)) return "";
        if (node.type === "file") return [...node.files].map((file) => file.name).join(", ");
        return node.value && isSecret(node, style) ? "•••" : (node.value ?? "");
    }
    if (!/^(progressbar|meter|slider|spinbutton)$/.test(role) || /\d/.test(node.innerText)) return undefined;
    if (node.ariaValueText || !node.ariaValueNow) return node.ariaValueText || undefined;
    return /^(progressbar|meter)$/.test(role) ? share(node.ariaValueNow, node.ariaValueMax ?? 100) : node.ariaValueNow;
  };

  // Returns the caption of an input that is a button, or undefined for any other element.
  const captionOf = (node) => {
    if (node.localName !== "input") return undefined;
    if (node.type === "image") return node.alt;
    return /^(submit|button|reset)$/.test(node.type) ? node.value : undefined;
  };

  return { isToggle, stateOf, valueOf, captionOf };
})
