// The page of one held request. It is the only place to decide, and it never turns to another request by itself.
import { get, path } from "../lib/api.js";
import { h, keep } from "../lib/dom.js";
import { crumb, failure, heading, poll } from "../lib/page.js";
import { DecisionForm } from "./approval_decision.js";
import { pictureView } from "./approval_picture.js";
import { millisecondsLeft, requestView, siteOf, timeLeft } from "./approval_request.js";
import { sourceOf } from "./approvals.js";

// The console knows the server's time only to about a second.
const CLOCK_ERROR = 1500;

const ENDINGS = {
  approve: { tone: "good", title: "Approved", text: "The request was released to the site, once." },
  deny: { tone: "bad", title: "Denied", text: "The request was not sent." },
  expired: { tone: "plain", title: "Expired", text: "Its time ran out. Without an approval, a request is not sent." },
  gone: {
    tone: "plain",
    title: "This request no longer waits",
    text: "It has been decided, has expired, or its sandbox has given it up.",
  },
};

function endingView(ending, rememberFor) {
  const { tone, title, text } = ENDINGS[ending];
  return h(
    `div.banner.ending.${tone}`,
    { key: "ending", role: "status" },
    h("h2", title),
    h("p", text, rememberFor && ` The decision is remembered for the ${rememberFor}.`),
    h("a.button", { href: "/console/approvals" }, "See what waits"),
  );
}

class ApprovalPage {
  /** It is a key of ENDINGS once the server has said that the request no longer waits. */
  ending;

  constructor(id, signal, redraw) {
    Object.assign(this, { id, signal, redraw });
  }

  async load() {
    if (this.ending || this.form?.decision) return this;
    try {
      const approval = await get(path`/v1/approvals/${this.id}`, this.signal);
      if (!this.approval) this.begin(approval);
    } catch (error) {
      if (error.code !== "not_found") throw error;
      this.ending = this.approval && millisecondsLeft(this.approval) < CLOCK_ERROR ? "expired" : "gone";
    }
    return this;
  }

  // A held request never changes, so its view is built once.
  begin(approval) {
    this.approval = approval;
    this.request = keep(requestView(approval));
    this.picture = pictureView(this.id, this.signal);
    this.form = new DecisionForm(approval, this.redraw);
  }

  view() {
    const { approval, form } = this;
    if (!approval) return [heading("Approval"), endingView(this.ending)];
    // A poll can find the request gone before the reply to this page's own decision has arrived.
    const ending = form.decision ?? (form.isSending ? undefined : this.ending);
    const outcome = ending ? endingView(ending, form.decision && form.rememberFor) : form.view();
    return [
      heading(siteOf(approval), h("span.row", !ending && timeLeft(approval), sourceOf(approval, { linked: true }))),
      h("div.approval", h("div.card.stack", this.request, outcome, form.problemView()), this.picture),
    ];
  }
}

export function approvalPage(root, signal, id) {
  const back = crumb("Approvals", "/console/approvals");
  const page = new ApprovalPage(id, signal, () => redraw());
  const failed = (error) => [back, heading("Approval"), failure(error)];
  const redraw = poll(root, signal, () => page.load(), () => [back, page.view()], { every: 1000, failed });
}
