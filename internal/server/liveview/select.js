// Given null, closes the open list of the focused select element, if any, and returns its options.
// Given a number, chooses the option with that index.
((index) => {
  let field = document.activeElement;
  for (let inner; (inner = (field?.shadowRoot ?? field?.contentDocument)?.activeElement); ) field = inner;
  if (field?.localName !== "select") return null;
  if (index === null) {
    if (!field.matches(":open")) return null;
    field.blur();
    field.focus();
    return { selected: field.selectedIndex, options: [...field.options].map((option) => ({ label: option.label, disabled: option.matches(":disabled") })) };
  }
  if (index >= 0 && index !== field.selectedIndex && field.options[index]?.matches(":enabled")) {
    field.selectedIndex = index;
    for (const type of ["input", "change"]) field.dispatchEvent(new Event(type, { bubbles: true }));
  }
  return null;
})
