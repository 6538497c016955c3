// Fetches a page of the tab's own origin, and reads it without running its scripts. It changes nothing in the tab.
async ({ url, subject, maxCodeLength }, listSigns) => {
  if (navigator.serviceWorker?.controller) throw new Error("a service worker could answer in the site's place");

  const request = new Request(url, {
    // A redirect to single sign-on fails. It could start a new session, and so hide that the last one had ended.
    mode: "same-origin",
    cache: "no-store",
    referrerPolicy: "no-referrer",
    headers: { Accept: "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8" },
    // If the tab navigates meanwhile, the browser must still get a token that the answer rotates.
    keepalive: true,
  });
  const [response, databases] = await Promise.all([fetch(request), indexedDB.databases()]);
  const html = await response.text();
  if (response.ok && !/^text\/html/i.test(response.headers.get("Content-Type"))) throw new Error("the answer is not HTML");

  const page = new DOMParser().parseFromString(html, "text/html");
  // A document's elements can shadow its properties, so it is searched through the prototype.
  const all = (selector) => [...Document.prototype.querySelectorAll.call(page, selector)];
  // This parser makes elements of what a browser with scripts would skip.
  for (const element of all("noscript")) element.remove();
  const base = new URL(all("base[href]")[0]?.getAttribute("href") ?? "", response.url).href;

  // A nonce is new in each answer, and no script's behaviour depends on it.
  const attributesOf = (element) => element.getAttributeNames().filter((name) => name !== "nonce").map((name) => [name, element.getAttribute(name)]);
  // A short value may be a flag such as "yes". A longer one may be a token that changes with each answer.
  const withoutToken = (cookie) => cookie.replace(/=.{6,}/, "");
  // Pages give their scripts the time at which they were served, and a token against forged forms. JSON may escape a slash.
  const dates = /\b(\d{4}(\\?[-/.]\d\d){2}|(\d\d\\?[-/.]){2}\d{4})(?!\d)/g;
  const times = /(?<!\d)\d\d(:\d\d){1,2}(?!\d)/g;
  const formTokens = /([cx]srf\w{0,10}["']? ?[:=] ?["'])[\w+/=-]{16,}/gi;
  const lastingPart = (text) => text.replace(dates, "(date)").replace(times, "(time)").replace(formTokens, "$1(token)");
  const code = JSON.stringify([
    all("script").map((script) => lastingPart(script.text)),
    all("script, html, body, base, meta[http-equiv=refresh i], [onload], [onerror]").map(attributesOf),
    response.headers.get("Refresh"),
    document.cookie.split("; ").map(withoutToken).sort(),
  ]);
  const hasStorage = localStorage.length + sessionStorage.length + databases.length > 0;
  const hasOtherDocuments = all("iframe, frame, object, embed, template[shadowrootmode]").length > 0;
  return {
    ...listSigns(subject, page, base),
    address: response.url,
    status: response.status,
    hasPasswordField: all("input[type=password i]").length > 0,
    code: hasStorage || hasOtherDocuments || code.length > maxCodeLength ? "" : code,
  };
}
