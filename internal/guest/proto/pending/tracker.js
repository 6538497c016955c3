// Tracks the work that a page has pending, so that a browser call need not wait for a page that has none.
//
// DevTools reports timers only to a debugger or in a trace, and both slow the page. So this script wraps the functions
// that start work, before the page's scripts can keep a reference to them. The page's promises and timer callbacks
// are untouched, and the script adds no global: the server reaches it by an event.
(() => {
  // A page with frames never counts as idle, so a frame needs no tracker.
  if (window !== top) return;

  // The page may replace any of these later.
  const { apply, construct, getOwnPropertyDescriptor } = Reflect;
  const { ceil, max, min } = Math;
  const { Promise, setTimeout, requestAnimationFrame, requestIdleCallback } = window;
  const now = performance.now.bind(performance);
  const postTask = scheduler.postTask.bind(scheduler);
  const animations = Document.prototype.getAnimations.bind(document);
  const frameCount = getOwnPropertyDescriptor(window, "length").get.bind(window);
  const getterOf = (name) => getOwnPropertyDescriptor(Document.prototype, name).get.bind(document);
  const [readyState, title, url] = ["readyState", "title", "URL"].map(getterOf);

  // Chromium may delay a nested timer by this many milliseconds.
  const shortestDelay = 4;
  // A smooth scroll sends its first event within this many milliseconds.
  const scrollStart = 100;
  // Work whose end cannot be seen counts as pending for this many milliseconds, which outlasts the server's wait.
  const unseenWork = 400;

  // timers has each timer's first due time, and an interval's period, by id.
  const timers = { __proto__: null };
  let timersSet = 0;
  let busyUntil = 0;
  // framesServed is how many of the requests for an animation frame are known to have been served.
  let framesAsked = 0;
  let framesServed = 0;
  const idleCallbacks = new Set();
  // openRequests includes a request from before the call, such as a long poll, which DevTools does not report.
  let openRequests = 0;
  // hasPeer is set once the page has a socket or a worker, which can send it a message at any time.
  let hasPeer = false;

  const busyFor = (duration) => {
    busyUntil = max(busyUntil, now() + duration);
  };
  const noteUnseenWork = () => busyFor(unseenWork);
  const askForFrame = () => framesAsked++;

  // Calls note(arguments, result) after each call of an owner's functions. A proxy keeps their names and lengths.
  const afterCalls = (owner, names, note) => {
    const handler = {
      __proto__: null,
      apply(target, self, values) {
        const result = apply(target, self, values);
        note(values, result);
        return result;
      },
      construct(target, values, newTarget) {
        const result = construct(target, values, newTarget);
        note(values, result);
        return result;
      },
    };
    for (const name of names) {
      // Some functions exist only in a secure context.
      const original = owner?.[name];
      if (!original) continue;
      owner[name] = new Proxy(original, handler);
      if (original.prototype) original.prototype.constructor = owner[name];
    }
  };

  // An object is not converted, since that would run the page's code a second time.
  const numberOf = (value) => (typeof value === "number" || typeof value === "string" ? value | 0 : 0);

  const forgetOldTimers = () => {
    const longAgo = now() - unseenWork;
    for (const id in timers) if (!timers[id].period && timers[id].due < longAgo) delete timers[id];
  };
  const noteTimer = (id, delay, repeats) => {
    const wait = max(numberOf(delay), shortestDelay);
    timers[id] = { due: now() + wait, period: repeats ? wait : 0 };
    if (++timersSet % 1000 === 0) forgetOldTimers();
  };
  afterCalls(window, ["setTimeout"], (values, id) => noteTimer(id, values[1], false));
  afterCalls(window, ["setInterval"], (values, id) => noteTimer(id, values[1], true));
  afterCalls(window, ["clearTimeout", "clearInterval"], (values) => delete timers[numberOf(values[0])]);
  afterCalls(window, ["requestAnimationFrame"], askForFrame);
  afterCalls(Scheduler.prototype, ["postTask"], (values) => busyFor(min(numberOf(values[1]?.delay), unseenWork)));
  // A message that stays within the page has arrived by the next frame.
  afterCalls(MessagePort.prototype, ["postMessage"], () => (hasPeer ? noteUnseenWork() : askForFrame()));
  addEventListener("message", askForFrame, true);
  afterCalls(window, ["WebSocket", "EventSource", "Worker", "SharedWorker", "RTCPeerConnection"], () => {
    hasPeer = true;
    noteUnseenWork();
  });

  // Idle callbacks run in no fixed order, so each has to report that it has run.
  window.requestIdleCallback = new Proxy(requestIdleCallback, {
    __proto__: null,
    apply(target, self, values) {
      const callback = values[0];
      if (typeof callback === "function") {
        values[0] = (deadline) => {
          idleCallbacks.delete(id);
          askForFrame();
          callback(deadline);
        };
      }
      const id = apply(target, self, values);
      idleCallbacks.add(id);
      return id;
    },
  });
  afterCalls(window, ["cancelIdleCallback"], (values) => idleCallbacks.delete(values[0]));

  const noteEndedRequests = (entries) => {
    for (const { initiatorType } of entries) {
      if (initiatorType === "fetch" || initiatorType === "xmlhttprequest") openRequests = max(openRequests - 1, 0);
    }
  };
  const requestObserver = new PerformanceObserver((list) => noteEndedRequests(list.getEntries()));
  requestObserver.observe({ type: "resource" });
  afterCalls(window, ["fetch"], () => openRequests++);
  afterCalls(XMLHttpRequest.prototype, ["send"], () => openRequests++);

  // These functions hand work to another thread or process.
  const unseen = {
    Blob: ["arrayBuffer", "bytes", "stream", "text"],
    BroadcastChannel: ["postMessage"],
    Cache: ["add", "addAll", "delete", "keys", "match", "put"],
    CacheStorage: ["match", "open"],
    Clipboard: ["read", "readText", "write", "writeText"],
    CookieStore: ["delete", "get", "getAll", "set"],
    CredentialsContainer: ["create", "get"],
    Document: ["startViewTransition"],
    Element: ["animate", "requestFullscreen"],
    FileReader: ["readAsArrayBuffer", "readAsBinaryString", "readAsDataURL", "readAsText"],
    Geolocation: ["getCurrentPosition", "watchPosition"],
    History: ["back", "forward", "go"],
    HTMLCanvasElement: ["toBlob"],
    HTMLImageElement: ["decode"],
    IDBDatabase: ["transaction"],
    IDBFactory: ["deleteDatabase", "open"],
    LockManager: ["request"],
    Navigation: ["back", "forward", "traverseTo"],
    Response: ["blob"],
    RTCDataChannel: ["send"],
    ServiceWorker: ["postMessage"],
    SubtleCrypto: ["decrypt", "deriveBits", "deriveKey", "digest", "encrypt", "generateKey", "sign", "verify"],
    WebSocket: ["send"],
    Worker: ["postMessage"],
  };
  for (const type in unseen) afterCalls(window[type]?.prototype, unseen[type], noteUnseenWork);
  afterCalls(window, ["createImageBitmap"], noteUnseenWork);
  const compilers = ["compile", "compileStreaming", "instantiate", "instantiateStreaming"];
  afterCalls(window.WebAssembly, compilers, noteUnseenWork);

  // The document does not list the animations of its shadow trees.
  afterCalls(Element.prototype, ["attachShadow"], (_, root) => {
    root.addEventListener("transitionrun", noteUnseenWork, true);
    root.addEventListener("animationstart", noteUnseenWork, true);
  });

  // DevTools reports a link with a download attribute only once the download has begun.
  window.navigation?.addEventListener("navigate", (event) => {
    if (event.downloadRequest !== null) noteUnseenWork();
    if (event.hashChange) busyFor(scrollStart);
  });

  for (const owner of [window, Element.prototype]) {
    afterCalls(owner, ["scroll", "scrollBy", "scrollIntoView", "scrollTo"], () => busyFor(scrollStart));
  }
  const mayScroll = ({ key, target }) =>
    /^(Page(Up|Down)|Home|End|Arrow\w+)$/.test(key) || (key === " " && !target.select);
  addEventListener("keydown", (event) => mayScroll(event) && busyFor(scrollStart), true);
  // The first scroll event may be a jump. A second soon after it belongs to a scroll that is still going on.
  let scrolledAt = -Infinity;
  const noteScroll = () => {
    if (now() - scrolledAt < scrollStart) busyFor(scrollStart / 2);
    scrolledAt = now();
    askForFrame();
  };
  addEventListener("scroll", noteScroll, true);

  // Returns the first time between two others at which a timer is due, or Infinity.
  const nextTimer = (from, to) => {
    let next = Infinity;
    for (const id in timers) {
      const { due, period } = timers[id];
      const time = period && due < from ? due + ceil((from - due) / period) * period : due;
      if (time >= from && time <= to) next = min(next, time);
    }
    return next;
  };

  // An endless animation, such as a spinner, and one that scrolling drives have no end to wait for.
  const willEnd = (animation) =>
    animation.playState === "running" && animation.effect?.getComputedTiming().endTime < Infinity;

  // Other windows have timers of their own, and a peer or a long poll may bring the answer to a request.
  const dependsOnOthers = (query) => {
    noteEndedRequests(requestObserver.takeRecords());
    const awaitsPush = query.afterRequest && (hasPeer || openRequests > 0);
    return awaitsPush || frameCount() > 0 || window.opener || window.closed;
  };

  // Resolves once the page's own callbacks for the frame have run, since the browser runs them in order.
  const nextFrame = async () => {
    const asked = framesAsked;
    await new Promise((resolve) => requestAnimationFrame(resolve));
    framesServed = asked;
  };
  const followAnimations = () => animations().some(willEnd) && askForFrame();

  // Resolves to true as soon as nothing is left to run before the deadline, and to false once that has passed.
  const becomeIdle = async (query, deadline) => {
    if (query.drawn) askForFrame();
    while (now() < deadline) {
      const start = now();
      if (framesServed < framesAsked) {
        await nextFrame();
        // An animation that ends just after this frame sends its event in the next.
        followAnimations();
      }
      // A task of the lowest priority runs after the page's own.
      await postTask(() => {}, { priority: "background" });
      followAnimations();
      if (idleCallbacks.size > 0) askForFrame();

      const next = min(nextTimer(start, deadline), busyUntil >= start ? busyUntil : Infinity);
      if (next < Infinity) {
        await new Promise((resolve) => setTimeout(resolve, ceil(min(next, deadline) - now())));
        if (query.drawn) askForFrame();
      } else if (framesServed === framesAsked) {
        return !dependsOnOthers(query);
      }
    }
    return false;
  };

  // The answer has its own timer, since a page that is not drawn runs no animation frames.
  // That timer is a task, which has no id: some pages clear every timeout by counting through the ids.
  const answer = (query) =>
    new Promise((resolve) => {
      postTask(() => resolve({ idle: false, readyState: readyState() }), { delay: max(query.limit, 0) });
      becomeIdle(query, now() + query.limit).then((idle) => {
        if (idle) resolve({ idle, readyState: readyState(), title: title(), url: url() });
      }, () => {}); // the page has broken a built-in function, and the timer answers
    });
  addEventListener("cubby-pending", ({ detail }) => (detail.answer = answer(detail)));
})();
