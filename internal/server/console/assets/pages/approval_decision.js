// The controls that approve or deny one held request.
import { call, path } from "../lib/api.js";
import { h, sleep } from "../lib/dom.js";
import { sentence } from "../lib/format.js";
import { actions } from "../lib/parts.js";
import { isOwner } from "../lib/role.js";
import { ruleView } from "./write_rules.js";

// The buttons are disabled for this long, so that the second tap of a double tap on a link cannot land on one.
const UNREAD_MILLISECONDS = 1000;
const NO_ANSWER = "the server did not answer, so your decision may not have arrived";

export class DecisionForm {
  isNew = true;
  isSending = false;
  /** It is "sandbox" or "profile" if the decision is to be remembered. */
  rememberFor = "";
  /** It is "approve" or "deny" once the server has taken this form's decision. */
  decision;
  problem;

  constructor(approval, redraw) {
    Object.assign(this, { approval, redraw });
    sleep(UNREAD_MILLISECONDS).then(() => {
      this.isNew = false;
      redraw();
    });
  }

  async send(decision) {
    this.isSending = true;
    this.problem = undefined;
    this.redraw();
    const remembering = this.rememberFor ? { remember: this.approval.rule, remember_for: this.rememberFor } : {};
    try {
      await call("POST", path`/v1/approvals/${this.approval.id}`, { decision, ...remembering });
      this.decision = decision;
    } catch (error) {
      this.problem = error.isOutage ? NO_ANSWER : error.message;
    }
    this.isSending = false;
    this.redraw();
    actions.dispatchEvent(new Event("acted"));
  }

  rememberChoice(value, label) {
    const onchange = () => {
      this.rememberFor = value;
      this.redraw();
    };
    const checked = this.rememberFor === value;
    return h("label.tick", h("input", { type: "radio", name: "remember", checked, onchange }), label);
  }

  rememberView() {
    const { rule, profile, asked_by_profile: isAskedByProfile } = this.approval;
    if (!rule) return h("p.muted", "No rule can describe this request, so the decision cannot be remembered.");
    return h(
      "fieldset.remember",
      { disabled: this.isSending },
      h("legend.unseen", "Remember the decision"),
      this.rememberChoice("", "Only this request"),
      this.rememberChoice("sandbox", "Remember for this sandbox"),
      isAskedByProfile && isOwner() && this.rememberChoice("profile", `Remember for profile ${profile}`),
      this.rememberFor && h(
        "div.stack.tight",
        h("p.muted", "Requests that match this rule get the same answer, whatever their other fields hold."),
        ruleView(rule),
      ),
    );
  }

  view() {
    const disabled = this.isNew || this.isSending;
    const button = (selector, decision, verb) => {
      const label = this.rememberFor ? `${verb} always` : verb;
      return h(selector, { type: "button", disabled, onclick: () => this.send(decision) }, label);
    };
    return h(
      "section.stack.decision",
      { "aria-label": "Your decision" },
      this.rememberView(),
      h("div.verdicts", button("button.deny", "deny", "Deny"), button("button.primary", "approve", "Approve")),
    );
  }

  problemView() {
    return h("p.problem", { key: "problem", role: "alert" }, this.problem && sentence(this.problem));
  }
}
