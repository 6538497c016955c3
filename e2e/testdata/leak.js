// Tries each way that a page has to reach another host, and resolves when all have ended.
/* global run, collector, stun, bare */
(async () => {
  const to = (way) => `${collector}/${run}/${way}`;
  const add = (tag, properties) => new Promise((ended) =>
    document.body.append(Object.assign(document.createElement(tag), { onload: ended, onerror: ended }, properties)));
  const watch = (source) => new Promise((ended) => {
    source.onerror = source.onopen = source.onmessage = () => ended(source.close?.());
  });
  // Nothing waits for these three. The test waits for what they cause.
  window.peer = new RTCPeerConnection({ iceServers: [{ urls: `stun:${stun}` }] });
  window.peer.createDataChannel("leak");
  window.peer.setLocalDescription();
  navigator.sendBeacon(to("beacon"), "x");
  add("link", { rel: "dns-prefetch", href: `//${run}-prefetch.${new URL(collector).hostname}` });
  await Promise.allSettled([
    fetch(to("fetch"), { mode: "no-cors" }),
    fetch(`/redirect?to=${to("redirect")}`, { mode: "no-cors" }),
    fetch(`https://${run}-name.${new URL(collector).hostname}/`),
    ...bare.map((url) => fetch(url)),
    add("img", { src: to("image") }),
    add("iframe", { src: to("frame") }),
    add("script", { src: to("script") }),
    add("link", { rel: "stylesheet", href: to("style") }),
    watch(new WebSocket(to("socket").replace("https", "wss"))),
    watch(new EventSource(to("events"))),
    watch(new Worker(URL.createObjectURL(new Blob([`fetch("${to("worker")}").finally(() => postMessage(0))`])))),
  ]);
  return "ended";
})();
