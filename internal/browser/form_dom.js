// Reads one document as a person sees it: which elements are shown, and what they are called.
() => {
  // The server adds closed shadow roots, which a script cannot find.
  const closedRoots = new Set();
  let roots = [document];

  // findRoots must be called before each search, since the page may have changed.
  function findRoots() {
    roots = [document, ...[...closedRoots].filter((root) => root.isConnected)];
    for (const root of roots) {
      for (const element of root.querySelectorAll("*")) if (element.shadowRoot) roots.push(element.shadowRoot);
    }
  }
  const all = (selector) => roots.flatMap((root) => [...root.querySelectorAll(selector)]);

  // A form's fields hide its properties of the same name, so those of any element are read through the prototype.
  const parentNode = Object.getOwnPropertyDescriptor(Node.prototype, "parentNode").get;
  function ancestorsOf(element) {
    const found = [];
    for (let node = parentNode.call(element); node; node = node instanceof ShadowRoot ? node.host : parentNode.call(node)) {
      if (node instanceof Element) found.push(node);
    }
    return found;
  }
  const isInside = (element, container) => ancestorsOf(element).includes(container);

  // isClipped reports whether an element, or a box around it, is cut down to nothing.
  function isClipped(element) {
    return [element, ...ancestorsOf(element)].some((each) => {
      const style = getComputedStyle(each);
      if (/^rect\(([01]px,? ?){4}\)$/.test(style.clip) || /^inset\((50|100)%\)$|^circle\(0/.test(style.clipPath)) return true;
      if (style.overflow === "visible" || style.display === "contents" || each.matches("html, body")) return false;
      const box = each.getBoundingClientRect();
      return box.width <= 1 || box.height <= 1;
    });
  }

  function isShown(element, { evenIfTransparent = false } = {}) {
    if (!element.checkVisibility({ visibilityProperty: true, opacityProperty: !evenIfTransparent })) return false;
    const box = element.getBoundingClientRect();
    const isOnPage = box.right + scrollX > 0 && box.bottom + scrollY > 0 && box.left < Math.max(2 * innerWidth, 2000);
    return box.width > 1 && box.height > 1 && isOnPage && element.ariaHidden !== "true" && !isClipped(element);
  }
  const shown = (selector) => all(selector).filter((element) => isShown(element));

  // plain puts text in the form that the patterns of form_words.js expect.
  const plain = (text) =>
    text
      .normalize("NFD")
      .replace(/[\u0300-\u036f]/g, "")
      .normalize("NFC")
      .replace(/’/g, "'")
      .replace(/\s+/g, " ")
      .trim()
      .toLowerCase();
  const textOf = (element) => (element?.innerText ?? "").slice(0, 5000).replace(/\s+/g, " ").trim();

  // nameOf joins all that a field is called. Names such as "newPassword" and "otp_code" are split into words.
  function nameOf(field) {
    const identifiers = `${field.name} ${field.id}`.replace(/([a-z])([A-Z0-9])/g, "$1 $2").replace(/_/g, " ");
    const labels = [...(field.labels ?? []), ...(field.ariaLabelledByElements ?? [])].map((label) =>
      label.textContent.slice(0, 200),
    );
    return plain([identifiers, field.placeholder, field.ariaLabel, ...labels].join(" "));
  }

  // captionOf is what a button says.
  function captionOf(button) {
    const value = button.matches("input") ? button.value || button.alt : "";
    const image = button.querySelector("img[alt]")?.alt;
    const slotted = button.querySelector("slot") ? button.getRootNode().host?.textContent : "";
    return (textOf(button) || value || button.ariaLabel || image || slotted || button.getAttribute("title") || "")
      .trim()
      .slice(0, 200);
  }
  // wordsOf is a caption without the arrows and marks around it.
  const wordsOf = (button) => plain(captionOf(button).replace(/[×✕]/g, "x")).replace(/^[^\p{L}\p{N}]+|[^\p{L}\p{N}]+$/gu, "");

  const controls =
    "button, a, input:is([type=submit], [type=button], [type=image]), [role=button], [role=link], [role=option], [onclick]";
  // Reading every element's style is too slow on a page that is larger than any login page.
  const maxStyled = 1500;

  // findButtons also returns the plain elements that only the mouse pointer marks as buttons.
  function findButtons() {
    const others = all("div, span, li, [tabindex]");
    const hasPointer = (element) => element && getComputedStyle(element).cursor === "pointer";
    const isPointed = (element) => hasPointer(element) && !hasPointer(element.parentElement) && !element.closest("label");
    const pointed = others.length > maxStyled ? [] : others.filter(isPointed);
    const isWrapper = (element) => !element.matches("button, a") && element.querySelector("button, a, input") !== null;
    return [...new Set([...all(controls), ...pointed])]
      .slice(0, maxStyled)
      .filter((element) => !isWrapper(element) && isShown(element));
  }

  const isDisabled = (element) => element.matches(":disabled, [aria-disabled=true]");
  const isAfter = (element, other) => (other.compareDocumentPosition(element) & Node.DOCUMENT_POSITION_FOLLOWING) !== 0;

  return {
    dom: {
      closedRoots,
      findRoots,
      all,
      shown,
      isShown,
      ancestorsOf,
      isInside,
      isAfter,
      isDisabled,
      plain,
      textOf,
      nameOf,
      captionOf,
      wordsOf,
      findButtons,
    },
  };
};
