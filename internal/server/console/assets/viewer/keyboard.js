// Turns a field's key presses, input method text and pastes into input for a remote page. The field itself stays empty.

const [ALT, CONTROL, SHIFT] = [1, 2, 8];
const MAX_PASTE = 150_000;
const COMPOSING = 229;
const onApple = /Mac|iPhone|iPad/.test(navigator.platform);

/** The remote browser runs on Linux, so Command is sent as Control. */
export const modifiersOf = (event) => (event.altKey ? ALT : 0) | (event.ctrlKey || event.metaKey ? CONTROL : 0) | (event.shiftKey ? SHIFT : 0);

export const isPaste = (event) => ((event.ctrlKey || event.metaKey) && event.keyCode === 86) || (event.shiftKey && event.key === "Insert");

export const isComposed = (event) => event.isComposing || event.keyCode === COMPOSING || ["Dead", "Process", "Unidentified"].includes(event.key);

/** Reports whether AltGr, or Option on a Mac, was pressed only to type a character. */
export const isThirdLevel = (event) => [...event.key].length === 1 && (event.getModifierState("AltGraph") || (onApple && event.altKey && !event.metaKey));

/** Tab goes to the remote page, so pressing Escape twice is the way to move the focus out. */
export function leavesOnEscape(field, leave) {
  let last = -Infinity;
  field.addEventListener("keydown", (event) => {
    if (event.key === "Escape" && !event.repeat && event.timeStamp - last < 600) leave();
    last = event.key === "Escape" ? event.timeStamp : -Infinity;
  });
}

export function forwardKeyboard(field, { send, complain }) {
  const down = new Map();
  const press = (key, keyCode) => {
    for (const action of ["down", "up"]) send({ type: "key", action, key, code: key, key_code: keyCode });
  };
  const release = (code) => {
    if (down.has(code)) send({ ...down.get(code), action: "up" });
    down.delete(code);
  };
  field.addEventListener("keydown", (event) => {
    if (isComposed(event) || isPaste(event) || event.key === "Meta") return;
    event.preventDefault();
    const message = { type: "key", action: "down", key: event.key, code: event.code, key_code: event.keyCode, modifiers: isThirdLevel(event) ? 0 : modifiersOf(event) };
    down.set(event.code, message);
    send(message);
  });
  field.addEventListener("keyup", (event) => release(event.code));
  field.addEventListener("blur", () => [...down.keys()].forEach(release));
  // A phone's keyboard reports Backspace and Enter only through this event.
  field.addEventListener("beforeinput", (event) => {
    const key = { deleteContentBackward: ["Backspace", 8], insertLineBreak: ["Enter", 13] }[event.inputType];
    if (!key || event.isComposing) return;
    event.preventDefault();
    press(...key);
  });
  field.addEventListener("input", (event) => {
    if (event.isComposing) return send({ type: "compose", text: field.value });
    if (field.value) send({ type: "text", text: field.value });
    field.value = "";
  });
  field.addEventListener("compositionend", (event) => {
    send({ type: "commit", text: event.data });
    field.value = "";
  });
  field.addEventListener("paste", (event) => {
    event.preventDefault();
    const text = event.clipboardData.getData("text/plain");
    if (text.length > MAX_PASTE) complain(`A paste can have up to ${MAX_PASTE.toLocaleString("en")} characters.`);
    else send({ type: "text", text });
  });
}
