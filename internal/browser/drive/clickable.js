// Returns whether a node takes clicks or, if only a listener could make it so, the element that would have the listener.
// It follows Chromium's Node::WillRespondToMouseClickEvents.
((node) => {
  const isText = node.nodeType === Node.TEXT_NODE;
  const element = isText ? (node.assignedSlot ?? node.parentElement ?? node.parentNode?.host) : node;
  if (!(element instanceof Element)) return false;
  const style = getComputedStyle(element);
  const isLaidOut = element.checkVisibility() || (isText && style.display === "contents");
  if (!isLaidOut) return false;
  if (style.cursor === "pointer") return true;
  if (element === document.body || element.matches(":disabled:not(fieldset)")) return false;

  const respondsByItself = (each) =>
    each.isContentEditable ||
    each.matches(":any-link, input:enabled, details > summary:first-of-type, embed, object") ||
    (each.matches("button:enabled") && each.form !== null && each.type !== "button");
  const control = element.localName === "label" ? element.control : null;
  return respondsByItself(element) || (control !== null && respondsByItself(control)) || element;
})
