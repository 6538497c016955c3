// The live view: tabs, an address bar, the remote page, and the controls for taking over.
import { h, keep, patch } from "../lib/dom.js";
import { foreign, sentence } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { badge } from "../lib/parts.js";
import { forwardKeyboard, leavesOnEscape } from "./keyboard.js";
import { connect } from "./link.js";
import { choicesPanel, cover, dialogPanel } from "./panels.js";
import { forwardPointer } from "./pointer.js";

const PLAIN_INPUT = { autocomplete: "off", autocapitalize: "none", autocorrect: "off", spellcheck: "false" };
const RETURN_WITHIN = 120_000;

class Viewer {
  root = keep(h("section.viewer", { "aria-label": "Live view" }));
  canvas = keep(h("canvas", { role: "img", "aria-label": "The page, as it is now" }));
  address = keep(h("input.address", { ...PLAIN_INPUT, "aria-label": "Address", inputmode: "url", enterkeyhint: "go" }));
  keys = keep(h("input.keys", { ...PLAIN_INPUT, "aria-label": "Keyboard for the page. Press Escape twice to leave it.", placeholder: "Tap a field, and type here" }));
  // Identifies this page to the server, so that it can regain control after a lost connection.
  tag = crypto.getRandomValues(new Uint32Array(2)).join();
  size = { width: 1280, height: 720 };

  constructor({ link, renews, signal, onState }) {
    this.send = connect({
      link,
      renews,
      signal,
      onState: (state, isFirst) => {
        this.receive(state, isFirst);
        onState?.(state);
      },
      onFrame: (data) => this.paint(data),
      onLost: () => this.change({ lost: true }),
      onEnd: (ended) => this.change({ ended }),
    });
    const focus = () => this.keys.focus({ preventScroll: true });
    forwardPointer(this.canvas, { size: () => this.size, isActive: () => this.inControl, send: this.send, focus, signal });
    forwardKeyboard(this.keys, { send: this.send, complain: (complaint) => this.change({ complaint }) });
    leavesOnEscape(this.keys, () => this.root.querySelector(".control").focus());
    this.address.onfocus = () => this.address.select();
    this.address.oninput = () => (this.editing = true);
    addEventListener("resize", () => this.fit(), { signal });
    this.draw();
  }

  get inControl() {
    return this.state?.control === "you" && !this.lost && !this.ended && !["done", "failed"].includes(this.state.login?.status);
  }

  get tab() {
    return this.state?.tabs.find((tab) => tab.id === this.state.shown);
  }

  change(fields) {
    Object.assign(this, fields);
    this.draw();
  }

  receive(state, isFirst) {
    const before = this.state;
    // A page that reconnects much later, as when a laptop wakes, must not take the browser away from its task.
    const returns = isFirst && before?.control === "you" && (state.login || Date.now() - this.heardAt < RETURN_WITHIN);
    this.heardAt = Date.now();
    if (returns || (!before && state.login)) this.send({ type: before ? "return" : "take", text: this.tag });
    // Assume control until the server answers, so that a second lost connection does not lose the claim.
    if (returns) state.control = "you";
    const [hadPanel, hadTab] = [Boolean(this.root.querySelector(".panel")), Boolean(this.tab)];
    this.change({ state, lost: false, complaint: "", drawn: this.drawn && state.tabs.length > 0 });
    if (isFirst) this.fitted = "";
    this.fit();
    const panel = this.root.querySelector(".panel");
    const firstTab = this.tab && !hadTab && !this.editing;
    if (!this.inControl || (before?.control === "you" && hadPanel === Boolean(panel) && !firstTab)) return;
    if (panel) (panel.querySelector("input, .primary, [aria-current=true]") ?? panel.querySelector("button")).focus();
    else if (!this.tab && !state.login) this.address.focus();
    else if (matchMedia("(pointer: fine)").matches) this.keys.focus({ preventScroll: true });
  }

  // A login's remote page is resized to fit this page, so that it is readable on a phone. A change of height alone is
  // ignored, because an on-screen keyboard causes that.
  fit() {
    const stage = this.root.querySelector(".stage");
    const wanted = `${this.state?.shown} ${stage.clientWidth}`;
    if (!this.inControl || !this.state.login || !this.tab || wanted === this.fitted) return;
    this.fitted = wanted;
    this.send({ type: "fit", width: stage.clientWidth, height: stage.clientHeight });
  }

  async paint(data) {
    const header = new DataView(data);
    const picture = await createImageBitmap(new Blob([data.slice(4)], { type: "image/jpeg" }));
    // A hidden tab waits here without acknowledging the frame, so the server sends it no more frames.
    await new Promise(requestAnimationFrame);
    this.size = { width: header.getUint16(0), height: header.getUint16(2) };
    if (this.canvas.width !== picture.width || this.canvas.height !== picture.height) Object.assign(this.canvas, { width: picture.width, height: picture.height });
    this.canvas.getContext("2d").drawImage(picture, 0, 0);
    picture.close();
    if (!this.drawn) this.change({ drawn: true });
  }

  draw() {
    const { state, tab, inControl, send } = this;
    const covering = cover({ ...this, tab, takeOver: () => send({ type: "take", text: this.tag }) });
    const panel = tab?.dialog ? dialogPanel(tab, inControl, send) : inControl && state.choices && choicesPanel(state.choices, send);
    const over = this.ended || ["done", "failed"].includes(state?.login?.status);
    const problem = this.complaint || state?.notice || (!over && state?.login?.message);
    this.showAddress(tab?.url === "about:blank" ? "" : (tab?.url ?? ""));
    Object.assign(this.address, { readOnly: !inControl, placeholder: inControl ? "Enter an address" : "" });
    this.keys.hidden = !inControl;
    this.root.classList.toggle("yours", inControl);
    this.root.classList.toggle("login", Boolean(state?.login));
    patch(
      this.root,
      !over && state?.login && this.loginBar(),
      !over && state?.tabs.length > (state?.login ? 1 : 0) && this.tabStrip(),
      !over && this.toolBar(),
      h("div.problem", { key: "problem", role: "alert" }, problem && sentence(problem)),
      h("div.stage", { key: "stage" }, h(`div.window.${this.zoomed ? "zoomed" : ""}`, { tabindex: this.zoomed && 0 }, this.canvas), h("div.cover", { role: "status" }, covering), !covering && panel),
      this.keys,
      inControl && h("p.hint", { key: "hint" }, "Your mouse and keys go to the page, and are not recorded. Press Esc twice to leave it."),
    );
  }

  // As in a browser, the field follows the page until the person types in it.
  showAddress(url) {
    const focused = document.activeElement === this.address;
    this.editing &&= focused && this.inControl;
    if (this.editing || this.address.value === url) return;
    this.address.value = url;
    if (focused) this.address.select();
  }

  loginBar() {
    const checking = this.state.login.status === "checking";
    const finish = h("button.primary.control", { "aria-busy": checking || undefined, key: `${checking}`, onclick: () => this.send({ type: "finish" }) }, checking ? "Checking…" : "I am logged in");
    return h("div.intro", { key: "intro" }, h("p", h("strong", "Log in to ", this.state.profile, ". "), h("span.muted", "Cubby keeps the session, and not your password.")), finish);
  }

  tabStrip() {
    const item = (tab) => {
      const title = tab.title || tab.url || "New tab";
      const shown = tab.id === this.state.shown;
      return h(
        shown ? "div.tab.shown" : "div.tab",
        { key: tab.id },
        h("button.name", { "aria-current": shown, title, onclick: () => this.send({ type: "show", tab: tab.id }) }, tab.loading && h("span.spinner"), tab.dialog && icon("alert"), foreign(title)),
        this.inControl && h("button.quiet.square", { "aria-label": `Close ${title}`, onclick: () => this.send({ type: "close", tab: tab.id }) }, icon("close")),
      );
    };
    const open = this.inControl && h("button.quiet.square", { key: "open", "aria-label": "New tab", onclick: () => this.send({ type: "open" }) }, icon("plus"));
    return h("div.tabs", { key: "tabs", role: "group", "aria-label": "Tabs" }, this.state.tabs.map(item), open);
  }

  toolBar() {
    const tool = (label, picture, message) => h("button.quiet.square", { type: "button", "aria-label": label, title: label, disabled: !this.inControl, onclick: () => this.send(message) }, icon(picture));
    const onsubmit = (event) => {
      event.preventDefault();
      if (!this.inControl || !this.address.value.trim()) return;
      this.send({ type: "go", text: this.address.value });
      this.keys.focus({ preventScroll: true });
    };
    const steps = [tool("Back", "back", { type: "history", index: -1 }), tool("Forward", "forward", { type: "history", index: 1 }), tool("Reload", "reload", { type: "reload" })];
    const zoom = h("button.quiet.square.zoom", { key: "zoom", type: "button", "aria-label": "Actual size", "aria-pressed": Boolean(this.zoomed), onclick: () => this.change({ zoomed: !this.zoomed }) }, icon("zoom"));
    return h("form.tools", { key: "tools", onsubmit }, h("div.steps", steps), this.address, !this.state?.login && zoom, this.controls());
  }

  controls() {
    const { state } = this;
    if (!state || (state.login && state.control !== "other")) return undefined;
    const other = state.control === "other" && badge("taken_over", "Someone has taken over");
    if (state.view_only) return [other, badge("view_only")];
    const [label, type] = this.inControl ? ["Hand back", "release"] : ["Take over", "take"];
    const toggle = h(`button.control.${this.inControl ? "" : "primary"}`, { key: "control", type: "button", disabled: this.lost, onclick: () => this.send({ type, text: this.tag }) }, label);
    return [other, toggle];
  }
}

/** `link` resolves to a live URL; see link.js. */
export const createViewer = (options) => new Viewer(options).root;
