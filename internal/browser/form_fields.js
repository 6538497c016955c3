// Finds the user, password and code fields of a login, and the button that submits them.
({ words, dom }) => {
  const { nameOf, wordsOf } = dom;
  const isTextual = (field) => /^(text|email|tel|number|password)$/.test(field.type);
  const hasHint = (field, hint) => (field.getAttribute("autocomplete") ?? "").includes(hint);
  const isMasked = (field) => field.type === "password" || getComputedStyle(field).webkitTextSecurity !== "none";

  function findInputs() {
    // Some code widgets draw their own boxes under a transparent field.
    const isShown = (field) => dom.isShown(field, { evenIfTransparent: hasHint(field, "one-time-code") });
    return dom
      .all("input")
      .filter((field) => isTextual(field) && !field.disabled && isShown(field) && !words.field.decoy.test(nameOf(field)));
  }

  // groupOf returns a field's form, or for a field without one, the nearest box that also has a button with words on it.
  function groupOf(field, buttons) {
    const isAction = (button) => wordsOf(button) !== "" && !words.button.notSubmit.test(wordsOf(button));
    const actions = field.form ? [] : buttons.filter(isAction);
    const holders = new Set(actions.flatMap(dom.ancestorsOf));
    return field.form ?? dom.ancestorsOf(field).find((box) => holders.has(box)) ?? document.documentElement;
  }
  const isMember = (element, group) => element.form === group || dom.isInside(element, group);

  // findSubmit returns the button that sends a field, or undefined where Enter is the only way.
  function findSubmit(field, buttons) {
    const group = groupOf(field, buttons);
    const { notSubmit, provider, passkey, plainLogIn, next, logIn, signUp, singleSignOn } = words.button;
    const says = (pattern) => (button) => pattern.test(wordsOf(button));
    const isSubmitType = (button) => button.form === group && /^(submit|image)$/.test(button.type);
    const isOtherWay = (button) => says(provider)(button) || says(passkey)(button) || says(singleSignOn)(button);
    // A link that leads somewhere sends no form, and neither does another form's button.
    const isLink = (button) => button.matches("a[href]:not([href^='#'], [href^='javascript:'], [href=''], [onclick])");
    const usable = buttons.filter(
      (button) => !says(notSubmit)(button) && !isLink(button) && (!button.form || isMember(button, group)),
    );
    const own = usable.filter((button) => isMember(button, group));
    const follows = (button) => button.getRootNode() !== field.getRootNode() || dom.isAfter(button, field);
    const isNamed = (button) => says(plainLogIn)(button) || says(next)(button);
    const bareTexts = () => [...group.querySelectorAll("div, span")].filter((box) => !box.firstElementChild && dom.isShown(box));
    return (
      own.find((button) => isSubmitType(button) && says(plainLogIn)(button)) ??
      own.find((button) => isSubmitType(button) && isNamed(button)) ??
      own.find((button) => follows(button) && isNamed(button)) ??
      own.find((button) => isSubmitType(button) && !isOtherWay(button) && !says(signUp)(button) && wordsOf(button) !== "") ??
      own.find((button) => follows(button) && says(logIn)(button) && !isOtherWay(button)) ??
      own.find((button) => isSubmitType(button) && /submit|image/.test(button.getAttribute("type")) && !says(passkey)(button)) ??
      own.find((button) => follows(button) && !isOtherWay(button) && wordsOf(button) !== "" && !button.matches("a")) ??
      usable.find((button) => follows(button) && isNamed(button)) ??
      bareTexts().find((box) => follows(box) && isNamed(box))
    );
  }

  // purposeOf tells by its button whether a field is for logging in ("login"), for something else ("other"), or gives no sign ("").
  function purposeOf(field, buttons) {
    const submit = findSubmit(field, buttons);
    const caption = submit ? wordsOf(submit) : "";
    if (words.button.logIn.test(caption)) return "login";
    return words.button.signUp.test(caption) || words.button.change.test(caption) ? "other" : "";
  }

  // findBoxes returns a row of fields that take one character each.
  function findBoxes(inputs) {
    const isBox = (field) => field.maxLength === 1 || field.getBoundingClientRect().width < 80;
    const boxes = inputs.filter((field) => isBox(field) && !field.readOnly);
    const top = boxes[0]?.getBoundingClientRect().top;
    const row = boxes.filter((field) => field.maxLength === 1 || Math.abs(field.getBoundingClientRect().top - top) < 10);
    return row.length >= 4 && row.length <= 12 ? row : [];
  }

  const isNamedCode = (field) =>
    hasHint(field, "one-time-code") || (words.field.code.test(nameOf(field)) && !words.field.notCode.test(nameOf(field)));

  // findPasswords also returns text fields that turn into password fields once they are used.
  function findPasswords(inputs) {
    const boxes = findBoxes(inputs);
    const candidates = inputs.filter((field) => !isNamedCode(field) && !boxes.includes(field));
    const masked = candidates.filter(isMasked);
    const isNamed = (field) => hasHint(field, "current-password") || words.field.password.test(nameOf(field));
    const isUser = (field) => field.type !== "text" || /user|e-?mail|search|filter|hint|length/.test(nameOf(field));
    return masked.length > 0
      ? masked
      : candidates.filter((field) => isNamed(field) && (!isUser(field) || /^pass/.test(field.name)));
  }

  // findLoginPassword leaves out the forms that sign up or change a password.
  function findLoginPassword(passwords, buttons) {
    const ranked = passwords.map((field) => {
      const group = groupOf(field, buttons);
      const purpose = purposeOf(field, buttons);
      // A decoy that is in plain sight is still kept out of the keyboard's way.
      const siblings = passwords.filter((other) => other !== field && other.tabIndex >= 0 && groupOf(other, buttons) === group);
      const isNew = words.field.newPassword.test(nameOf(field));
      if (siblings.length > 0 && (purpose !== "login" || field.tabIndex < 0)) return { field, rank: 0 };
      if (purpose === "login") return { field, rank: isNew || hasHint(field, "new-password") ? 3 : 4 };
      if (purpose === "other" || isNew || (!isMasked(field) && !hasUserBefore(field, group))) return { field, rank: 0 };
      // Login forms also use this hint, to switch off the browser's own filling.
      if (hasHint(field, "new-password"))
        return { field, rank: words.page.logIn.test(dom.plain(document.title + dom.textOf(group))) ? 1 : 0 };
      return { field, rank: 2 };
    });
    return ranked.filter(({ rank }) => rank > 0).sort((a, b) => b.rank - a.rank)[0]?.field;
  }
  const hasUserBefore = (field, group) =>
    findInputs().some((other) => other !== field && isMember(other, group) && isNamedUser(other));

  const isNamedUser = (field) => field.type === "email" || hasHint(field, "username") || words.field.user.test(nameOf(field));

  function findUser(texts, password, buttons) {
    // A read-only field that is filled shows the user of the step before. An empty one may open when it gets the focus.
    const open = texts.filter((field) => !(field.readOnly && field.value) && !words.field.notUser.test(nameOf(field)));
    const reachable = open.filter((field) => field.tabIndex >= 0);
    const candidates = reachable.length > 0 ? reachable : open;
    if (!password) {
      const named = candidates.filter((field) => isNamedUser(field) && purposeOf(field, buttons) !== "other");
      return named.find((field) => purposeOf(field, buttons) === "login") ?? named[0];
    }
    const group = password.form ?? dom.ancestorsOf(password).find((box) => candidates.some((field) => dom.isInside(field, box)));
    const isBefore = (field) => field.getRootNode() !== password.getRootNode() || dom.isAfter(password, field);
    const before = candidates.filter((field) => field.form === password.form && isMember(field, group) && isBefore(field));
    return before.find((field) => hasHint(field, "username")) ?? before.findLast(isNamedUser) ?? before.at(-1);
  }

  // findCode returns the field or the boxes for a one-time code. It is "sure" unless only the page's text can tell.
  function findCode(inputs, passwords) {
    const boxes = findBoxes(inputs);
    if (boxes.length > 0)
      return { code: boxes, isSureCode: boxes.every((box) => box.maxLength === 1) || boxes.some(isNamedCode) };
    const open = inputs.filter(
      (field) => !passwords.includes(field) && field.type !== "email" && !(field.readOnly && field.value),
    );
    const named = open.find(isNamedCode);
    if (named) return { code: [named], isSureCode: true };
    const possible = open.filter((field) => !words.field.notCode.test(nameOf(field)));
    const only = inputs.length === 1 && !isNamedUser(inputs[0]) ? possible[0] : undefined;
    const guess = possible.find((field) => words.field.maybeCode.test(nameOf(field))) ?? only;
    return { code: guess ? [guess] : [], isSureCode: false };
  }

  // findFields returns what may be a login's fields. form_steps.js judges whether the page is a login at all.
  function findFields(selectors, buttons) {
    const inputs = findInputs();
    const passwords = findPasswords(inputs);
    const password = selectors.password ? dom.shown(selectors.password)[0] : findLoginPassword(passwords, buttons);
    const { code, isSureCode } = selectors.code
      ? { code: dom.shown(selectors.code), isSureCode: true }
      : findCode(inputs, passwords);
    const texts = inputs.filter(
      (field) => !passwords.includes(field) && field !== password && !(isSureCode && code.includes(field)),
    );
    // The user field of a form that signs up is not a login's first step.
    const isBesidePassword = (field) => passwords.some((other) => groupOf(other, buttons) === groupOf(field, buttons));
    const userTexts = password ? texts : texts.filter((field) => !isBesidePassword(field));
    const user = selectors.user ? dom.shown(selectors.user)[0] : findUser(userTexts, password, buttons);
    return { inputs, passwords, password, user, code, isSureCode };
  }

  function findRememberBoxes() {
    const isOffered = (box) => dom.isShown(box) || [...box.labels].some((label) => dom.isShown(label));
    const remembers = (box) => words.field.remember.test(nameOf(box)) && !words.field.forget.test(nameOf(box));
    return dom.all("input[type=checkbox]").filter((box) => !box.checked && remembers(box) && isOffered(box));
  }

  return { fields: { findInputs, findPasswords, findFields, findSubmit, findRememberBoxes, purposeOf, hasHint } };
};
