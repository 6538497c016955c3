// Keeps a live view's WebSocket connected, and reports when it is not.
import { sleep } from "../lib/dom.js";

// The server sends a message at least every 10 seconds.
const SILENCE_LIMIT = 25_000;
const PASSING = new Set(["not_ready", "guest_busy", "internal", "unreachable"]);

/**
 * Connects and reconnects until the view has ended or the signal aborts. Returns a function that sends a message.
 * `link` is called before each attempt, with the last refusal, and resolves to a live URL. Set `renews` if `link` can
 * return a fresh URL.
 */
export function connect({ link, renews, signal, onState, onFrame, onLost, onEnd }) {
  let socket;
  const send = (message) => socket?.readyState === WebSocket.OPEN && socket.send(JSON.stringify(message));
  const leave = () => socket?.close(1000);
  signal.addEventListener("abort", leave);
  addEventListener("pagehide", leave, { signal });

  const attend = (url) =>
    new Promise((resolve) => {
      const own = new WebSocket(`${location.origin.replace("http", "ws")}${url.pathname}/socket`);
      const outcome = {};
      let silence;
      const finish = () => {
        clearTimeout(silence);
        own.onmessage = own.onclose = null;
        own.close(4000);
        resolve(outcome);
      };
      const heard = () => {
        clearTimeout(silence);
        silence = setTimeout(finish, SILENCE_LIMIT);
      };
      heard();
      socket = Object.assign(own, { binaryType: "arraybuffer", onopen: () => own.send(url.hash.slice(1)), onclose: finish });
      own.onmessage = async ({ data }) => {
        heard();
        if (typeof data !== "string") {
          await onFrame(data).catch(() => {}); // the next frame replaces a broken frame
          if (own === socket) send({ type: "seen" });
          return;
        }
        const message = JSON.parse(data);
        if (message.code) return void (outcome.refusal = message);
        onState(message, !outcome.spoke);
        Object.assign(outcome, { spoke: true, finished: ["done", "failed"].includes(message.login?.status) });
      };
    });

  (async () => {
    for (let delay = 250; !signal.aborted; delay = Math.min(2 * delay, 5000)) {
      const { spoke, finished, refusal } = await link().then(
        (url) => (signal.aborted ? {} : attend(new URL(url))),
        (error) => ({ refusal: { code: error.code, error: error.message } }),
      );
      if (finished || signal.aborted) return;
      if (refusal && !PASSING.has(refusal.code) && !(renews && spoke && refusal.code === "unauthorized")) return onEnd(refusal);
      onLost();
      if (spoke) delay = 250;
      await sleep(delay, signal);
    }
  })();
  return send;
}
