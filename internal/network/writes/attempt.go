package writes

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"cubby/internal/core"
	"cubby/internal/network/gateway/mask"
	"cubby/internal/network/gateway/web"
	"cubby/internal/network/writes/decode"
	"cubby/internal/network/writes/rules"
)

// attempt is one write on its way through a gate. Only the goroutine that serves the request uses it.
type attempt struct {
	gate    *Gate
	request *decode.Request
	secrets mask.Set
	// match is what set says of the request.
	set   *rules.Set
	match rules.Match
	// entry is the write's entry in the record. Its Number is 0 until it has been added.
	entry core.Write
	// approver names who has approved the request, if anybody has.
	approver string
}

func (g *Gate) newAttempt(request *decode.Request, secrets mask.Set) *attempt {
	a := &attempt{gate: g, request: request, secrets: secrets}
	a.entry = core.Write{
		Time: core.Now(), Method: cut(request.Method, maxMethodBytes),
		URL: cut(showURL(request, secrets), maxRecordedURLBytes), DuringCheck: g.checks.isRunning(),
	}
	if rule, found := rules.Suggest(request); found && a.isFitToKeep(rule, maxRecordedRuleBytes) {
		a.entry.Rule = rule
	}
	return a
}

// isFitToKeep reports whether a suggested rule is short enough, and quotes no secret.
func (a *attempt) isFitToKeep(rule core.WriteRule, maxBytes int) bool {
	text := rule.String()
	return len(text) <= maxBytes && a.secrets.Text(text) == text
}

// decide returns a pass once the write may be sent, and is in the stored record.
func (a *attempt) decide(ctx context.Context) (web.Pass, error) {
	verdict, err := a.admit()
	if err != nil {
		return nil, err
	}
	if verdict.Action == core.DenyWrite {
		return nil, a.refuseBy(verdict)
	}
	if verdict.Action == core.AskWrite {
		if err := a.askPerson(ctx, verdict); err != nil {
			return nil, err
		}
	}
	return a.pass(), nil
}

// admit gives the verdict of the current rules. If the write may be sent, admit has counted it and stored it.
func (a *attempt) admit() (rules.Verdict, error) {
	// The rules may have changed while a person decided.
	current := a.gate.rules.Load()
	if current == nil {
		return rules.Verdict{}, a.refuse(errRulesRemoved.Status, errRulesRemoved.Reason)
	}
	if current != a.set {
		a.set, a.match = current, current.Match(a.request)
	}
	verdict, err := a.gate.journal.addIfAllowed(&a.entry, func(used map[string]int) rules.Verdict {
		verdict := a.match.Verdict(used)
		if a.approver != "" && verdict.Action != core.DenyWrite {
			verdict.Action, verdict.Reason = core.AllowWrite, "it was approved by "+a.approver
		}
		if verdict.Action == core.AllowWrite && len(a.request.Overrides) > 0 {
			verdict.Reason += "; " + rules.OverrideNote(a.request)
		}
		return verdict
	})
	if errors.Is(err, errRecordFull) {
		return verdict, a.refuse(http.StatusForbidden, err.Error())
	}
	if err != nil {
		return verdict, a.refuse(http.StatusServiceUnavailable, "it could not be recorded; try again")
	}
	return verdict, nil
}

// refuseBy refuses the write because of a verdict, and says what would allow it.
func (a *attempt) refuseBy(verdict rules.Verdict) error {
	reason := verdict.Reason
	if doubts := rules.Doubts(a.request); len(doubts) > 0 {
		reason += "; " + strings.Join(doubts, ", and ")
	}
	a.entry.Remedy = a.remedy(verdict)
	return a.refuse(http.StatusForbidden, reason)
}

// remedy says how the owners whose default stops the write can allow it.
func (a *attempt) remedy(verdict rules.Verdict) string {
	if a.entry.Rule.URL == "" || slices.Contains(verdict.Lacking, rules.OfParent) {
		return ""
	}
	flag := "--allow-write " + a.entry.Rule.Quoted()
	var steps []string
	if slices.Contains(verdict.Lacking, rules.OfProfile) {
		steps = append(steps, "run: cubby profile set "+a.gate.profile+" "+flag)
	}
	if slices.Contains(verdict.Lacking, rules.OfSandbox) {
		steps = append(steps, "start the sandbox with: "+flag)
	}
	return strings.Join(steps, " and ")
}

// refuse records that the write is not sent, and returns the guest's answer.
func (a *attempt) refuse(status int, reason string) error {
	a.entry.Allowed, a.entry.Reason = false, reason
	if a.entry.DuringCheck {
		a.gate.checks.noteRefusal()
	}
	if a.gate.journal.addRefused(&a.entry) {
		a.gate.report(a.entry)
	}
	told := fmt.Sprintf("%s %s was not sent: %s.", a.entry.Method, a.entry.URL, reason)
	if a.entry.Remedy != "" {
		told += " If the task needs it, ask the owner to " + a.entry.Remedy
	}
	return web.WriteRefusal{Status: status, Reason: told}
}

func (g *Gate) report(entry core.Write) {
	g.service.tell(func(o Observer) { o.Recorded(g.sandboxID, entry) })
}

// pass returns the pass of a write that may be sent.
func (a *attempt) pass() web.Pass {
	p := &pass{gate: a.gate, entry: a.entry, wasApproved: a.approver != ""}
	// Only a stream is judged again, and any other request's fields need not stay in memory.
	if a.request.Upgrade || a.request.IsStream() {
		p.stream = a.request
	}
	return p
}

// pass implements web.Pass.
type pass struct {
	gate        *Gate
	entry       core.Write
	stream      *decode.Request
	wasApproved bool
}

func (p *pass) Done(status int) {
	p.entry.Status = status
	if status != 0 {
		p.gate.journal.update(p.entry)
	}
	p.gate.report(p.entry)
}

func (p *pass) StillAllowed() bool {
	set := p.gate.rules.Load()
	if set == nil {
		return false
	}
	// The stream has been counted already, so it is judged as if no max had been reached.
	action := set.Match(p.stream).Verdict(nil).Action
	return action == core.AllowWrite || (action == core.AskWrite && p.wasApproved)
}
