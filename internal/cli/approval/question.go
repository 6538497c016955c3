package approval

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"cubby/client"
	"cubby/internal/cli/clierr"
	"cubby/internal/cli/interrupt"
	"cubby/internal/cli/stdio"
	"cubby/internal/sys/syncx"
)

const (
	// drainTime lets output that is on its way through a pipe, as with `| tee`, reach the screen before the question.
	drainTime = 200 * time.Millisecond
	// maxAnswers keeps stray input from finding a question's number by trial.
	maxAnswers = 3
	// decideGrace lets a decision finish although its request has just left the list of those that wait.
	decideGrace = 5 * time.Second
)

// ask shows one request, and sends the user's decision. Its context ends when the request no longer waits.
func (p *prompter) ask(ctx context.Context, held client.Approval) {
	release, err := stdio.TakeKeyboard(ctx, p.keyboard)
	if err != nil {
		return
	}
	defer release()
	resume := p.output.pause()
	defer resume()
	if syncx.Sleep(ctx, drainTime) != nil {
		return
	}
	// To approve takes a number that the task cannot know. So no answer counts that was typed ahead, that was meant for
	// another request or for a question that the script printed, or that the script had the terminal send.
	number := strconv.Itoa(100 + rand.IntN(900))
	p.show(held, number)
	for range maxAnswers {
		line, err := p.streams.ReadLine(ctx)
		if err != nil {
			break
		}
		decision, isAnswer := parseAnswer(line, number, held.Rule)
		if !isAnswer {
			p.streams.Warn("that is not an answer; %s", choices(number, held.Rule))
		} else if p.decide(ctx, held, decision) {
			return
		}
	}
	if ctx.Err() != nil {
		p.streams.Warn("no longer asking about %s", held.ID)
		return
	}
	p.streams.Warn("the request still waits; %s", howToDecide(held.ID))
}

func (p *prompter) show(held client.Approval, number string) {
	p.streams.ResetTerminal()
	var text strings.Builder
	text.WriteString("\ncubby: a request waits for your approval\n")
	for _, line := range Describe(held) {
		text.WriteString("  " + line + "\n")
	}
	_, _ = io.WriteString(p.streams.Stderr, text.String()) // there is nowhere left to report a failure
	// The request is named again, since a long body may have pushed it off the screen.
	p.streams.Warn("send %s?", Headline(held))
	p.streams.Warn("%s", choices(number, held.Rule))
}

func choices(number string, rule *client.WriteRule) string {
	if rule == nil {
		return fmt.Sprintf("type %s to approve or n to deny, and press Enter", number)
	}
	return fmt.Sprintf("type %s to approve, %[1]sr to also remember the rule, or n to deny, and press Enter", number)
}

func parseAnswer(line, number string, rule *client.WriteRule) (decision client.Decision, isAnswer bool) {
	switch strings.ToLower(strings.Join(strings.Fields(line), "")) {
	case number:
		return client.Decision{Decision: client.Approve}, true
	case number + "r":
		return client.Decision{Decision: client.Approve, Remember: rule}, rule != nil
	case "n", "no":
		return client.Decision{Decision: client.Deny}, true
	}
	return decision, false
}

// decide sends a decision, and reports whether that has settled the question.
func (p *prompter) decide(ctx context.Context, held client.Approval, decision client.Decision) bool {
	ctx, cancel := interrupt.WithGrace(ctx, decideGrace)
	defer cancel()
	if _, err := p.client.Decide(ctx, held.ID, decision); err != nil {
		p.streams.Warn("the decision failed: %s", clierr.Explain(err))
		return false
	}
	p.streams.Warn("%s", Outcome(held, decision))
	return true
}

// Outcome confirms a decision that the server has taken.
func Outcome(held client.Approval, decision client.Decision) string {
	text := "denied " + Headline(held)
	if decision.Decision == client.Approve {
		text = "approved " + Headline(held)
	}
	switch {
	case decision.Remember == nil:
		return text
	case decision.RememberFor == client.RememberForProfile:
		return text + ", and added the rule to the profile " + held.Profile
	}
	return text + ", and remembered the rule for this sandbox"
}
