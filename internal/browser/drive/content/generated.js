// Works out the text that CSS makes or changes: ::before and ::after, list markers, counters and text-transform.
(() => {
  const romanDigits = Object.entries({
    m: 1000, cm: 900, d: 500, cd: 400, c: 100, xc: 90, l: 50, xl: 40, x: 10, ix: 9, v: 5, iv: 4, i: 1,
  });
  const roman = (number) => {
    const [letters, value] = romanDigits.find(([, each]) => each <= number) ?? [];
    return letters ? letters + roman(number - value) : "";
  };
  const alphabetic = (number) =>
    number > 0 ? alphabetic(Math.floor((number - 1) / 26)) + String.fromCharCode(97 + ((number - 1) % 26)) : "";
  const bullets = /^(none|disc|circle|square|disclosure-)/;
  // Other scripts' numerals come out as decimal numbers.
  const formatNumber = (number, type = "decimal") => {
    if (bullets.test(type)) return "";
    let text = String(number);
    if (type.endsWith("-roman") && number > 0 && number < 4000) text = roman(number);
    if (/-(alpha|latin)$/.test(type) && number > 0) text = alphabetic(number);
    if (type === "decimal-leading-zero") text = text.padStart(2, "0");
    return type.startsWith("upper-") ? text.toUpperCase() : text;
  };

  // countersAt has the counters in force at each pseudo-element that shows one. Few pages need it, so it is made late.
  let countersAt;
  const countAll = () => {
    countersAt = new Map();
    const apply = (style, counters, inherited) => {
      const each = (list, fallback, use) => {
        for (const [, name, value] of list.matchAll(/([^\s\d-]\S*|-\D\S*)(?: (-?\d+))?/g)) {
          if (name !== "none") use(name, Number(value ?? fallback));
        }
      };
      const create = (name, value) => {
        // A counter replaces that of an earlier sibling, and nests in that of an ancestor.
        const old = counters.findLastIndex((counter) => counter.name === name);
        if (old >= inherited) counters.splice(old, 1);
        counters.push({ name, value });
        return counters.at(-1);
      };
      const find = (name) => counters.findLast((counter) => counter.name === name) ?? create(name, 0);
      each(style.counterReset, 0, create);
      each(style.counterIncrement, 1, (name, step) => (find(name).value += step));
      each(style.counterSet, 0, (name, value) => (find(name).value = value));
    };
    const visit = (node, counters, inherited, depth) => {
      const style = getComputedStyle(node);
      if (style.display === "none" || depth > 500) return;
      apply(style, counters, inherited);
      const inner = [...counters];
      const visitPseudo = (pseudo) => {
        const pseudoStyle = getComputedStyle(node, pseudo);
        if (/^(none|normal)$/.test(pseudoStyle.content)) return;
        apply(pseudoStyle, inner, counters.length);
        countersAt.set(node, { ...countersAt.get(node), [pseudo]: inner.map((counter) => ({ ...counter })) });
      };
      if (style.display === "list-item") visitPseudo("::marker");
      visitPseudo("::before");
      for (let child = (node.shadowRoot ?? node).firstElementChild; child; child = child.nextElementSibling) {
        visit(child, inner, counters.length, depth + 1);
      }
      visitPseudo("::after");
    };
    visit(document.documentElement, [], 0, 0);
  };
  const counterValues = (node, pseudo, name) => {
    if (name === "list-item") return [numberOf(node.closest("li") ?? node)];
    if (!countersAt) countAll();
    const values = (countersAt.get(node)?.[pseudo] ?? []).filter((each) => each.name === name).map(({ value }) => value);
    return values.length > 0 ? values : [0];
  };

  // A computed string has only control characters, quotes and backslashes escaped.
  const unquote = (quoted) =>
    quoted.slice(1, -1).replace(/\\(?:([\da-f]{1,4}) ?|(.))/g, (_, hex, plain) => plain ?? String.fromCharCode(parseInt(hex, 16)));
  const tokens = /"(?:[^"\\]|\\.)*"|[\w-]+\((?:"(?:[^"\\]|\\.)*"|[^")])*\)|[\w-]+|\//g;
  // Returns the text of a computed `content`. Icon fonts use private characters, which mean nothing as text.
  const textOf = (node, pseudo, content) => {
    let text = "";
    for (const [token] of content.matchAll(tokens)) {
      if (token === "/") break; // the rest is for screen readers
      const counter = /^counters?\(([^,)]+)(?:, (".*"))?(?:, ([\w-]+))?\)$/.exec(token);
      if (counter) {
        const [, name, separator, type] = counter;
        const numbers = counterValues(node, pseudo, name).map((value) => formatNumber(value, type));
        text += separator ? numbers.join(unquote(separator)) : numbers.at(-1);
      } else if (token.startsWith('"')) text += unquote(token);
      else if (token.startsWith("attr(")) text += node.getAttribute(token.slice("attr(".length, -1)) ?? "";
      else if (/^(open|close)-quote$/.test(token)) text += '"';
    }
    return text.replace(/\p{Co}/gu, "");
  };

  const itemNumbers = new Map();
  const numberOf = (item) => {
    if (itemNumbers.has(item)) return itemNumbers.get(item);
    const listOf = (node) => node.parentElement?.closest("ol, ul, menu");
    const list = listOf(item);
    const candidates = list ? [...list.querySelectorAll("*")].filter((each) => listOf(each) === list) : [...item.parentNode.childNodes];
    const items = candidates.filter((each) => each.checkVisibility?.() && getComputedStyle(each).display.includes("list-item"));
    const step = list?.reversed ? -1 : 1;
    let next = list?.reversed && !list.hasAttribute("start") ? items.length : (list?.start ?? 1);
    itemNumbers.set(item, next);
    for (const each of items) {
      const given = parseInt(each.getAttribute("value"));
      if (Number.isSafeInteger(given)) next = given;
      itemNumbers.set(each, next);
      next += step;
    }
    return itemNumbers.get(item);
  };
  // Returns a list item's marker, such as "3." or "iv.", or "" for a bullet.
  const markerOf = (item, style) => {
    if (!style.display.includes("list-item")) return "";
    const [content, type] = [getComputedStyle(item, "::marker").content, style.listStyleType];
    if (content !== "normal") return textOf(item, "::marker", content).trim();
    if (type.startsWith('"')) return unquote(type).trim();
    return bullets.test(type) ? "" : formatNumber(numberOf(item), type) + ".";
  };

  // Returns text as its style shows it. `before` is the run of text that it touches, if any.
  const transformed = (text, style, before) => {
    if (style.webkitTextSecurity !== "none") return text.trim() ? "•••" : text;
    const isMirrored = style.unicodeBidi.endsWith("override") && style.direction === "rtl";
    if (isMirrored && !/[\p{sc=Arabic}\p{sc=Hebrew}]/u.test(text)) text = [...text].reverse().join("");
    switch (style.textTransform) {
      case "uppercase":
        return text.toUpperCase();
      case "lowercase":
        return text.toLowerCase();
      case "capitalize": {
        const inWord = /[\p{L}\p{N}]$/u.test(before?.text.slice(-2) ?? "");
        return text.replace(/(?<![\p{L}\p{N}\p{M}'’_])\p{L}/gu, (letter, at) => (at === 0 && inWord ? letter : letter.toUpperCase()));
      }
      default:
        return text;
    }
  };

  return { textOf, markerOf, transformed };
})
