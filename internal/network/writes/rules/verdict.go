package rules

import (
	"fmt"
	"slices"

	"cubby/internal/core"
	"cubby/internal/network/writes/decode"
)

// Match has the rules that apply to one request. Finding them is the slow part of a verdict, and needs no counts.
type Match struct {
	layers     []layerMatch
	remembered layerMatch
	// uses is how much of a rule's max the request takes: one for each GraphQL mutation, and otherwise one.
	uses int
}

type layerMatch struct {
	layer
	isWrite bool
}

// Match finds the rules that apply to a request.
func (s *Set) Match(request *decode.Request) Match {
	m := Match{uses: max(1, len(request.GraphQL.Mutations))}
	for _, l := range s.layers {
		if matched := l.match(request, l.isWrite(request)); matched.isWrite || len(matched.ask)+len(matched.deny) > 0 {
			m.layers = append(m.layers, matched)
		}
	}
	if !m.IsRead() {
		m.remembered = s.remembered.match(request, true)
	}
	return m
}

// IsRead reports whether the request is a read that no rule names. Such a request is neither judged nor recorded.
func (m Match) IsRead() bool { return len(m.layers) == 0 }

// isWrite is decided for each layer, so that a sandbox cannot declare a GraphQL endpoint for its profile.
func (l layer) isWrite(request *decode.Request) bool {
	if request.IsPlainRead() {
		return false
	}
	marksEndpoint := func(r *rule) bool { return r.marksEndpoint(request) }
	found := request.GraphQL
	if !found.IsQuery() {
		return true
	}
	return !found.AtUsualURL && !slices.ContainsFunc(l.allow, marksEndpoint)
}

// match returns the layer with only the rules that apply to a request.
func (l layer) match(request *decode.Request, isWrite bool) layerMatch {
	mayCover := func(r *rule) bool { return r.mayCover(request, isWrite) }
	l.deny = filter(l.deny, mayCover)
	l.ask = filter(l.ask, mayCover)
	l.allow = filter(l.allow, func(r *rule) bool { return isWrite && r.covers(request) })
	return layerMatch{l, isWrite}
}

func filter(list []*rule, keep func(*rule) bool) (kept []*rule) {
	for _, r := range list {
		if keep(r) {
			kept = append(kept, r)
		}
	}
	return kept
}

// Verdict is what happens to a request.
type Verdict struct {
	Action core.WriteAction
	// Reason is in words for the sandbox's owner. It quotes rules, and never the request.
	Reason string
	// Spends has the rules whose max the request uses, if it is sent: how much of it, by the rule's id.
	Spends map[string]int
	// Lacking are the owners whose default is what stops the request, so that an allow rule of theirs would help.
	// It is empty if a rule stops the request.
	Lacking []Owner
}

// layerVerdict is one layer's part of a Verdict.
type layerVerdict struct {
	action    core.WriteAction
	reason    string
	counted   []*rule
	byDefault bool
}

var strictness = map[core.WriteAction]int{core.AllowWrite: 0, core.AskWrite: 1, core.DenyWrite: 2}

// Verdict returns the strictest verdict of all layers. Used has how much of each rule's max is gone, by the rule's id.
func (m Match) Verdict(used map[string]int) Verdict {
	hasRoom := func(r *rule) bool { return r.Max == 0 || used[r.id]+m.uses <= r.Max }
	v := Verdict{Action: core.AllowWrite, Reason: "it is a read", Spends: map[string]int{}}
	stoppedByRule := false
	for i, l := range m.layers {
		part := l.verdict(hasRoom)
		if i == 0 || strictness[part.action] > strictness[v.Action] {
			v.Action, v.Reason = part.action, part.reason
		}
		m.spend(&v, part.counted...)
		switch {
		case part.action == core.AllowWrite:
		case part.byDefault:
			v.Lacking = append(v.Lacking, l.owner)
		default:
			stoppedByRule = true
		}
	}
	if stoppedByRule {
		v.Lacking = nil
	}
	if v.Action == core.AskWrite {
		m.answerFromMemory(&v, hasRoom)
	}
	return v
}

func (m Match) spend(v *Verdict, counted ...*rule) {
	for _, r := range counted {
		if r.Max > 0 {
			v.Spends[r.id] = m.uses
		}
	}
}

// answerFromMemory gives a request that would be held the answer that a person has had remembered, if any.
func (m Match) answerFromMemory(v *Verdict, hasRoom func(*rule) bool) {
	if denied := m.remembered.deny; len(denied) > 0 {
		*v = Verdict{Action: core.DenyWrite, Reason: "a person has denied all requests like " + denied[0].Label()}
		return
	}
	if at := slices.IndexFunc(m.remembered.allow, hasRoom); at >= 0 {
		allowed := m.remembered.allow[at]
		v.Action, v.Reason, v.Lacking = core.AllowWrite, "a person has approved requests like "+allowed.Label(), nil
		m.spend(v, allowed)
	}
}

func (l layerMatch) verdict(hasRoom func(*rule) bool) layerVerdict {
	byRule := func(action core.WriteAction, r *rule, effect string) layerVerdict {
		return layerVerdict{action: action, reason: fmt.Sprintf("%s's rule %s %s", l.owner, r.Label(), effect)}
	}
	spent := func(action core.WriteAction, r *rule) layerVerdict {
		return byRule(action, r, fmt.Sprintf("has reached its max of %d", r.Max))
	}
	if len(l.deny) > 0 {
		return byRule(core.DenyWrite, l.deny[0], "denies it")
	}
	if len(l.ask) > 0 {
		if at := slices.IndexFunc(l.ask, func(r *rule) bool { return !hasRoom(r) }); at >= 0 {
			return spent(core.DenyWrite, l.ask[at])
		}
		v := byRule(core.AskWrite, l.ask[0], "asks for approval")
		v.counted = l.ask
		return v
	}
	if at := slices.IndexFunc(l.allow, hasRoom); at >= 0 {
		v := byRule(core.AllowWrite, l.allow[at], "allows it")
		v.counted = l.allow[at : at+1]
		return v
	}
	if len(l.allow) > 0 && l.otherwise == core.AskWrite {
		return spent(core.AskWrite, l.allow[0])
	}
	// Even where other writes are allowed, or a max would mean nothing there.
	if len(l.allow) > 0 {
		return spent(core.DenyWrite, l.allow[0])
	}
	return layerVerdict{action: l.otherwise, reason: fmt.Sprintf(defaultReasons[l.otherwise], l.owner), byDefault: true}
}

var defaultReasons = map[core.WriteAction]string{
	core.AllowWrite: "%s allows the writes that no rule names",
	core.AskWrite:   "%s asks for approval of the writes that no rule allows",
	core.DenyWrite:  "%s is read-only, and no rule allows this write",
}
