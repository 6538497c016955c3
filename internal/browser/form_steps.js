// Works out which step of a login a document shows, and what its buttons would do.
// An application's own page may use any of a login's words, so words count only on a page that is laid out like a step.
({ words, dom, fields }) => {
  const { plain, textOf, wordsOf } = dom;
  const maxStepText = 2500;
  const maxStepLinks = 12;
  const around = "nav, header, footer, aside, [role=navigation], [role=banner], [role=contentinfo]";

  function readPage(buttons) {
    const titles = dom.shown("h1, h2, h3, legend, [role=heading]").filter((each) => !each.closest("nav, footer, aside, dialog"));
    const top = titles.slice(0, 2).filter((each, at) => at === 0 || titles.length <= 3);
    const shadowText = dom.all(":host > :not(style, script)").slice(0, 50).map(textOf).join(" ");
    const fullText = `${textOf(document.querySelector("main, [role=main]")) || textOf(document.body)} ${shadowText}`.trim();
    const text = plain(fullText);
    const links = buttons.filter((button) => button.matches("a[href]"));
    const menuLinks = links.filter((link) => link.closest("nav, aside, [role=navigation]") && !link.closest("footer"));
    const headings = top.map((each) => plain(textOf(each)));
    const hasFewLinks = links.filter((link) => !link.closest(around)).length <= maxStepLinks;
    const isSmall = hasFewLinks && text.length < maxStepText;
    const isAtLoginPath = words.page.loginPath.test((location.pathname + location.hash.split("?")[0]).toLowerCase());
    const hasLoginHeading = headings.slice(0, 1).some((heading) => words.page.loginHeading.test(heading));
    // A page of a few words and no heading is a message, not an application.
    const isMessage = headings.length === 0 && text.length < 300 && menuLinks.length === 0 && !isSignedIn(buttons);
    // An application may be drawn at the address of its login.
    const isLikeApp = menuLinks.length >= 4 || words.page.greeting.test(headings[0] ?? "");
    const isStep = isSmall && (hasLoginHeading || (!isLikeApp && (isAtLoginPath || isMessage)));
    return { heading: textOf(top[0]) || document.title, headings, text, hasFewLinks, isSmall, isStep, isAtLoginPath, isLikeApp };
  }

  function isSignedIn(buttons) {
    if (buttons.some((button) => wordsOf(button).length < 30 && words.button.logOut.test(wordsOf(button)))) return true;
    // The way out is often in a closed menu.
    const hasHiddenExit =
      dom.all("a[href*=logout i], a[href*=signout i], a[href*=sign_out i], form[action*=logout i]").length > 0;
    return hasHiddenExit && !buttons.some((button) => words.button.plainLogIn.test(wordsOf(button)));
  }

  // hasOpenCaptcha ignores the invisible kinds, and one that has passed by itself.
  function hasOpenCaptcha(inputs) {
    const answers = dom.all("[name=g-recaptcha-response], [name=h-captcha-response], [name=cf-turnstile-response]");
    if (answers.some((answer) => answer.value)) return false;
    const widgets = dom.shown(
      "iframe[src*=captcha i], iframe[title*=captcha i], div:is(.g-recaptcha, .h-captcha, .cf-turnstile)",
    );
    const isInvisible = (widget) =>
      /size=invisible/.test(widget.src) || widget.closest(".grecaptcha-badge, [data-size=invisible]");
    return widgets.some((widget) => !isInvisible(widget)) || inputs.some((field) => /captcha/.test(dom.nameOf(field)));
  }

  // findStep returns the name of the first step in words.steps that the page shows, or "".
  function findStep(page, found, buttons, atLoginHost) {
    const isStep = page.isStep || atLoginHost;
    const inFirstHeading = (name) => words.steps[name].heading.test(page.headings[0] ?? "");
    // On a step, the first heading may be only the site's name.
    const inHeading = (name) =>
      isStep ? page.headings.some((heading) => words.steps[name].heading.test(heading)) : inFirstHeading(name);
    const inText = (name) => words.steps[name].sentence.test(page.text);
    // Below an application's menu, a heading such as "Check your e-mail" is a reminder to someone who is logged in.
    const isAlone = page.isSmall && !page.isLikeApp;
    const shows = (name) => ((isStep || isAlone) && inHeading(name)) || (isStep && inText(name));
    const hasButton = (pattern) => buttons.some((button) => pattern.test(wordsOf(button)));
    const special = {
      "new password"() {
        const asksForOld = found.passwords.some((field) => words.field.oldPassword.test(dom.nameOf(field)));
        const isDemanded = inText("new password") && (isStep || isAlone || inHeading("new password"));
        const isOffered =
          inHeading("new password") && !asksForOld && found.passwords.length < 3 && (isStep || !isSignedIn(buttons));
        return found.passwords.length > 0 && !found.password && page.isSmall && (isDemanded || isOffered);
      },
      terms() {
        const canAccept = hasButton(words.button.consent) || hasButton(/accept|agree/);
        return canAccept && ((page.hasFewLinks && inFirstHeading("terms")) || shows("terms"));
      },
      consent: () => shows("consent") && (isStep || hasButton(/^(deny|cancel|decline|reject|no)\b/)),
      passkey: () => isStep && shows("passkey"),
      CAPTCHA: () => shows("CAPTCHA") && !/protected by recaptcha/.test(page.text),
    };
    return Object.keys(words.steps).find((name) => (special[name] ? special[name]() : shows(name))) ?? "";
  }

  function namesUser(text, user) {
    const parts = plain(text)
      .split(/[\s()<>,:;"]+/)
      .map((part) => part.replace(/[.!?]+$/, ""));
    return user !== "" && (user.includes(" ") ? plain(text).includes(plain(user)) : parts.includes(plain(user)));
  }

  // kindsOf returns all that pressing a button might mean. The server picks by the step that it is at.
  function kindsOf(button, user, isStep) {
    const caption = wordsOf(button);
    const says = (name) => caption.length <= 80 && words.button[name].test(caption);
    // Elsewhere than on a step, "SSO" alone is the name of a feature or a setting.
    const isSingleSignOn = says("singleSignOn") && (isStep || says("logIn")) && caption.length < 40 && !says("notPasskey");
    const isOtherWay = says("provider") || isSingleSignOn;
    const kinds = {
      logIn: says("plainLogIn"),
      byEmail: says("provider") && says("byEmail") && !says("useCode"),
      singleSignOn: isOtherWay && says("singleSignOn"),
      provider: isOtherWay && !says("passkey") && !says("useCode") && !says("usePassword"),
      usePassword: says("usePassword") && !says("notSubmit") && !/one.?time/.test(caption),
      useCode: says("useCode") && !says("notUseCode"),
      passkey: says("passkey") && !says("notPasskey"),
      push: says("push"),
      consent: says("consent"),
      stay: says("stay"),
      skip: says("skip"),
      account: namesUser(dom.captionOf(button), user) && !words.button.notAccount.test(caption) && !says("logOut"),
      otherAccount: says("otherAccount"),
    };
    return Object.keys(kinds).filter((kind) => kinds[kind]);
  }

  // findNoticeButton returns the most sparing answer to a cookie notice that is in the way.
  function findNoticeButton(buttons, field) {
    const coversPage = (box) => box.offsetWidth >= innerWidth * 0.9 && box.offsetHeight >= innerHeight * 0.9;
    const floats = (box) =>
      box.matches("dialog, [role=dialog], [role=alertdialog]") || getComputedStyle(box).position === "fixed";
    const blocks = (box) => box.matches(":modal, [aria-modal=true]") || coversPage(box) || field?.closest("[inert]");
    const isNotice = (box) =>
      floats(box) && blocks(box) && !(field && dom.isInside(field, box)) && words.page.cookies.test(plain(textOf(box)));
    for (const pattern of [words.button.rejectCookies, words.button.close, words.button.acceptCookies]) {
      const found = buttons.find((button) => pattern.test(wordsOf(button)) && dom.ancestorsOf(button).some(isNotice));
      if (found) return found;
    }
  }

  function findAlert() {
    const marks = "[role=alert], .error, .errornote, .errorlist, .alert-danger, .alert-error, .flash-error, #error";
    const weakMarks = ":is(div, p, span):is([class*=error i], [id*=error i], .alert-warning)";
    // A form may mark the whole box of a field that is wrong.
    const messages = [...dom.shown(marks), ...dom.shown(weakMarks).filter((box) => !box.querySelector("input"))];
    return messages.map(textOf).find(Boolean) ?? "";
  }

  // promptOf returns the line that says most about a code: where it was sent, or else what it is.
  function promptOf(field, page) {
    const lines = (document.body?.innerText ?? "")
      .slice(0, 5000)
      .split("\n")
      .filter((line) => line.trim().length > 0);
    const matching = (pattern) => lines.filter((line) => pattern.test(plain(line))).sort((a, b) => b.length - a.length)[0];
    const line = matching(words.page.codeWasSent) ?? matching(words.page.asksForCode);
    return line ?? (textOf(field.labels?.[0]) || field.placeholder || page.heading);
  }

  // codeWasSent leaves out the buttons, which offer the other ways to get a code.
  function codeWasSent(page, buttons) {
    const text = buttons
      .map(wordsOf)
      .filter((caption) => caption.length > 8)
      .reduce((rest, caption) => rest.replace(caption, ""), page.text);
    return words.page.codeWasSent.test(text) && !words.page.codeFromApp.test(text);
  }

  function asksForCode(found, page, buttons, selectors, atLoginHost) {
    if (found.code.length === 0) return false;
    if (selectors.code) return true;
    if (found.password) return found.isSureCode && found.code[0].form === found.password.form;
    const isStep = page.isStep || atLoginHost;
    const isInDialog = found.code[0].closest("dialog, [role=dialog]") !== null;
    const isAlone = page.isSmall && found.inputs.length === found.code.length && !(page.isLikeApp && isSignedIn(buttons));
    if (found.isSureCode) return isStep || isInDialog || isAlone;
    const hasCodeHeading = page.isSmall && page.headings.some((heading) => words.steps["e-mailed link"].heading.test(heading));
    const isNamed = words.field.maybeCode.test(dom.nameOf(found.code[0]));
    return (
      (isStep || hasCodeHeading) && (words.page.asksForCode.test(page.text) || (isNamed && (page.isAtLoginPath || atLoginHost)))
    );
  }

  // asksForUser tells the first step of a login from, say, the field of a newsletter.
  function asksForUser(found, page, buttons, selectors, atLoginHost) {
    if (!found.user) return false;
    if (found.password || selectors.user || atLoginHost || fields.purposeOf(found.user, buttons) === "login") return true;
    if (found.user.closest("footer, aside") || isSignedIn(buttons)) return false;
    const submit = fields.findSubmit(found.user, buttons);
    const goesOn = submit !== undefined && /^(continu|next|weiter|suivant|siguiente)/.test(wordsOf(submit));
    return page.isStep || fields.hasHint(found.user, "username") || (page.isSmall && goesOn);
  }

  // describe returns what form_view.go calls a view, and the buttons that its choices are numbered by.
  function describe({ selectors, user, atLoginHost }) {
    const buttons = dom.findButtons();
    const found = fields.findFields(selectors, buttons);
    const page = readPage(buttons);
    const step = findStep(page, found, buttons, atLoginHost);
    const code = step !== "second factor enrolment" && asksForCode(found, page, buttons, selectors, atLoginHost);
    const notice = findNoticeButton(buttons, found.password ?? found.user ?? found.code[0]);
    const alert = findAlert();
    const choices = buttons.flatMap((button, index) => {
      const kinds =
        button === notice ? ["notice"] : dom.isDisabled(button) ? [] : kindsOf(button, user, page.isStep || atLoginHost);
      return kinds.map((kind) => ({
        kind,
        index,
        caption: dom.captionOf(button),
        href: String(button.href ?? "").slice(0, 2000),
      }));
    });
    const view = {
      user: !(code && !found.password) && asksForUser(found, page, buttons, selectors, atLoginHost),
      password: found.password !== undefined,
      passwordIsFilled: Boolean(found.password?.value),
      code,
      codeWasSent: code && codeWasSent(page, buttons),
      prompt: code ? promptOf(found.code[0], page).slice(0, 1000) : "",
      captcha: hasOpenCaptcha(found.inputs) || words.page.captcha.test(plain(alert)),
      step,
      isStep: page.isStep,
      isOfSecondFactor: words.page.secondFactor.test(page.headings[0] ?? ""),
      isRelay:
        dom.all("input[type=hidden]:is([name=SAMLResponse], [name=SAMLRequest], [name=id_token], [name=wresult])").length > 0,
      hasInputs: found.inputs.length > 0,
      signedIn: isSignedIn(buttons),
      namesUser: namesUser(page.text, user) || found.inputs.some((field) => namesUser(field.value, user)),
      alert: alert.slice(0, 1000),
      alertIsOfCode: words.page.blamesCode.test(plain(alert)) && !words.field.password.test(plain(alert)),
      heading: page.heading.slice(0, 1000),
      captions: buttons
        .filter((button) => !button.closest(around))
        .map(dom.captionOf)
        .filter(Boolean)
        .slice(0, 6),
      choices: choices.slice(0, 50),
    };
    return { view, buttons };
  }

  return { steps: { describe } };
};
