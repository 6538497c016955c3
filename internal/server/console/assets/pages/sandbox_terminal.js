import { path, withProof } from "../lib/api.js";
import { h, patch } from "../lib/dom.js";
import { sentence } from "../lib/format.js";
import { button, notice } from "../lib/parts.js";
import { createTerminal } from "../terminal/terminal.js";

const MAX_MESSAGE = 16 * 1024;

export function terminalPane(root, signal, id) {
  const open = () => {
    const ending = new AbortController();
    const socket = new WebSocket(location.origin.replace("http", "ws") + withProof(path`/v1/sandboxes/${id}/terminal`));
    const decoder = new TextDecoder();
    const waiting = [];
    const send = (message) => (socket.readyState === WebSocket.CONNECTING ? waiting.push(message) : socket.readyState === WebSocket.OPEN && socket.send(message));
    const terminal = createTerminal({
      onInput(text) {
        const data = new TextEncoder().encode(text);
        for (let at = 0; at < data.length; at += MAX_MESSAGE) send(data.subarray(at, at + MAX_MESSAGE));
      },
      onResize: (rows, cols) => send(JSON.stringify({ resize: { rows, cols } })),
      onLeave: () => root.querySelector("button").focus(),
      signal: AbortSignal.any([signal, ending.signal]),
    });
    const draw = (said, next) => patch(root, terminal.root, h("div.row.apart", h("span.muted", { role: "status" }, said), next));
    let outcome = "The terminal was cut off, or could not be opened. The sandbox may be paused.";
    socket.binaryType = "arraybuffer";
    socket.onopen = () => waiting.splice(0).forEach(send);
    socket.onmessage = ({ data }) => {
      if (typeof data !== "string") return terminal.write(decoder.decode(data, { stream: true }));
      const { exit, error } = JSON.parse(data);
      outcome = error ? sentence(error.error) : `The shell has exited with ${exit.exit_code}.`;
    };
    socket.onclose = () => {
      ending.abort();
      draw(outcome, button("Open another", open));
    };
    signal.addEventListener("abort", () => socket.close());
    const close = () => {
      outcome = "The terminal is closed.";
      socket.close();
    };
    draw("The sandbox stays awake while this is open. Press Esc twice to leave it.", button("Close", close));
    terminal.focus();
  };
  patch(root, h("div.card", notice("terminal", "A root shell in the sandbox", "It wakes the sandbox, and keeps it awake while it is open.", button("Open a terminal", open, { kind: "primary" }))));
}
