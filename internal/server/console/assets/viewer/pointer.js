// Turns mouse and touch events on a canvas into input for the remote page that the canvas shows.
import { modifiersOf } from "./keyboard.js";

const BUTTONS = ["left", "middle", "right"];
const TAP_SLOP = 8;
const LINE_HEIGHT = 40;

/** `size` returns the remote page's size in CSS pixels. `send` drops input while the viewer does not have control. */
export function forwardPointer(canvas, { size, isActive, send, focus, signal }) {
  const scale = () => size().width / canvas.getBoundingClientRect().width;
  const at = (event) => {
    const box = canvas.getBoundingClientRect();
    return { x: (event.clientX - box.left) * scale(), y: (event.clientY - box.top) * scale(), modifiers: modifiersOf(event) };
  };
  const on = (target, type, handle) => target.addEventListener(type, (event) => isActive() && handle(event), { signal, passive: false });

  let pressed = false;
  let lastMove;
  const mouse = (action, event) => {
    lastMove = undefined;
    const button = action === "move" ? (event.buttons & 1 ? "left" : "none") : (BUTTONS[event.button] ?? "none");
    send({ type: "mouse", action, ...at(event), button, buttons: event.buttons, clicks: action === "move" ? 0 : event.detail });
  };
  on(canvas, "mousedown", (event) => {
    event.preventDefault();
    pressed = true;
    focus();
    mouse("down", event);
  });
  // Listen on the window, because a drag may leave the canvas.
  on(window, "mousemove", (event) => {
    if (!pressed && event.target !== canvas) return;
    if (!lastMove) requestAnimationFrame(() => lastMove && mouse("move", lastMove));
    lastMove = event;
  });
  on(window, "mouseup", (event) => {
    if (pressed) mouse("up", event);
    pressed = false;
  });
  on(canvas, "contextmenu", (event) => event.preventDefault());
  on(canvas, "wheel", (event) => {
    event.preventDefault();
    const unit = [1, LINE_HEIGHT, size().height][event.deltaMode];
    send({ type: "wheel", ...at(event), delta_x: event.deltaX * unit, delta_y: event.deltaY * unit });
  });

  // One finger scrolls the remote page, and two fingers zoom the image. The browser itself turns a tap into a click.
  let finger;
  on(canvas, "pointerdown", (event) => {
    finger = event.pointerType === "mouse" || !event.isPrimary || canvas.closest(".zoomed") ? undefined : { origin: at(event), x: event.clientX, y: event.clientY };
  });
  on(canvas, "pointermove", (event) => {
    if (!finger || event.pointerType === "mouse") return;
    const [across, down] = [finger.x - event.clientX, finger.y - event.clientY];
    if (!finger.moved && Math.hypot(across, down) < TAP_SLOP) return;
    send({ type: "wheel", ...finger.origin, delta_x: across * scale(), delta_y: down * scale() });
    Object.assign(finger, { x: event.clientX, y: event.clientY, moved: true });
  });
}
