// Lists the parts of a page by which a user's view may differ from a stranger's, each as a kind and a name.
// Whatever may be a token or a record's id is left out, so that a sign is the same on each day and with each login.
(({ names, selector, limit }, page = document, base = document.baseURI) => {
  const roots = [page];
  const elements = [];
  for (const root of roots) {
    for (const element of root.querySelectorAll("*")) {
      const inner = element.shadowRoot ?? element.contentDocument;
      if (inner) roots.push(inner);
      elements.push(element);
    }
  }

  const isLasting = (name) => name && name.length <= 48 && !/\d/.test(name);
  // A page's DOM can shadow a form's properties with its fields, so attributes are read through the prototype.
  const attribute = (element, name) => Element.prototype.getAttribute.call(element, name);
  const classesOf = (element) => (attribute(element, "class") ?? "").split(/\s+/).filter(isLasting);

  // Some sites say in the query what a link does.
  const action = /^[\w:/]{0,20}(log|sign).?(in|on|out|off)\w{0,10}$/i;
  const targetOf = (address) => {
    const url = URL.parse(address, base);
    if (!url?.protocol.startsWith("http")) return "";
    const route = url.hash.match(/^#!?\/[^?]*/)?.[0] ?? "";
    const path = (url.pathname + route).split("/").map((segment) => (!segment || isLasting(segment) ? segment : "*")).join("/");
    const asked = [...url.searchParams].filter(([key]) => !/next|return|redirect|url|back/i.test(key)).flat().find((word) => action.test(word));
    return (url.origin === location.origin ? "" : url.origin) + path + (asked ? "?" + asked : "");
  };

  const escaped = names.map((name) => name.replace(/[^\p{L}\p{N}]/gu, ".")).join("|");
  const namePattern = escaped && new RegExp(`(?<![\\p{L}\\p{N}])(${escaped})(?![\\p{L}\\p{N}])`, "iu");
  const ownText = (element) => [...element.childNodes].filter((node) => node.nodeType === Node.TEXT_NODE).map((node) => node.data).join(" ");
  // The place matters, since a public page may name the user as an author.
  const placeOf = (element) => {
    const steps = [];
    for (let at = element; at && steps.length < 3; at = at.parentElement) {
      const id = attribute(at, "id");
      const [firstClass] = classesOf(at);
      steps.unshift(at.localName + (isLasting(id) ? "#" + id : firstClass ? "." + firstClass : ""));
    }
    return steps.join(" > ");
  };

  const signs = new Set();
  for (const element of elements) {
    const found = [];
    const id = attribute(element, "id");
    if (isLasting(id)) found.push("id " + id);
    for (const name of classesOf(element)) found.push("class " + name);
    const kind = element.localName;
    const address = attribute(element, { a: "href", form: "action" }[kind] ?? "data-url");
    const target = address && !/^#(?!!?\/)/.test(address) && targetOf(address);
    if (target) found.push((kind === "form" ? "form " : "link ") + target);
    if (Element.prototype.matches.call(element, "a, button, input[type=submit], [role=button], [role=menuitem], [onclick]")) {
      const label = (element.textContent.trim() || attribute(element, "value") || attribute(element, "aria-label") || "").replace(/\s+/g, " ");
      if (isLasting(label)) found.push("label " + label);
    }
    const isText = !["script", "style", "title", "textarea", "form"].includes(kind);
    if (namePattern && isText && namePattern.test(ownText(element))) found.push("name " + placeOf(element));

    const isVisible = found.length > 0 && Element.prototype.checkVisibility.call(element, { visibilityProperty: true });
    for (const sign of found) {
      signs.add(sign.slice(0, 200));
      if (isVisible) signs.add("visible " + sign.slice(0, 200));
    }
  }
  // A page's menus are at its start and its end, and a long page's content is between them.
  const all = [...signs];
  return {
    signs: all.length > limit ? [...all.slice(0, limit / 2), ...all.slice(-limit / 2)] : all,
    hasSelector: selector !== "" && page.querySelector(selector) !== null,
  };
})
