// Package rules judges requests by write rules, and suggests rules from requests. It has no state and does no I/O.
package rules

import (
	"slices"
	"time"

	"cubby/internal/core"
	"cubby/internal/network/writes/decode"
)

// Owner says whose rules a layer has.
type Owner string

// The owners, as reasons name them.
const (
	OfProfile Owner = "the profile"
	OfParent  Owner = "a parent"
	OfSandbox Owner = "the sandbox"
)

// layer is one owner's rules.
type layer struct {
	owner            Owner
	otherwise        core.WriteAction
	allow, ask, deny []*rule
}

// Set is all the rules that bind one sandbox. It never changes, so it is safe for concurrent use.
type Set struct {
	layers     []layer
	remembered layer
	// AskTime is how long a request is held.
	AskTime time.Duration
}

// Validate refuses malformed rules, with an error that names the first of them.
func Validate(writes core.Writes) error {
	hasLists := writes.Allow != nil || writes.Ask != nil || writes.Deny != nil
	if writes.None && (hasLists || writes.Default != "" || writes.AskSeconds != 0) {
		return core.Errorf(core.CodeInvalid, "writes.none removes all rules, so it takes no other field")
	}
	if !slices.Contains([]core.WriteAction{"", core.AllowWrite, core.AskWrite, core.DenyWrite}, writes.Default) {
		return core.Errorf(core.CodeInvalid, "writes.default must be allow, ask or deny, not %.40q", writes.Default)
	}
	if writes.AskSeconds < 0 || writes.AskSeconds > int(core.MaxAskTime.Seconds()) {
		return core.Errorf(core.CodeInvalid, "writes.ask_seconds must be at most %.0f", core.MaxAskTime.Seconds())
	}
	_, err := parseLayer("", writes)
	return err
}

// Parse combines a profile's rules with a sandbox's. It returns nil if neither has any.
func Parse(profile core.Writes, sandbox core.SandboxWrites) (*Set, error) {
	set := &Set{}
	if err := set.add(OfProfile, profile); err != nil {
		return nil, err
	}
	for _, inherited := range sandbox.Inherited {
		if err := set.add(OfParent, inherited); err != nil {
			return nil, err
		}
	}
	if err := set.add(OfSandbox, sandbox.Own); err != nil {
		return nil, err
	}
	if len(set.layers) == 0 {
		return nil, nil
	}
	if set.AskTime == 0 {
		set.AskTime = core.DefaultAskTime
	}
	var err error
	set.remembered, err = parseLayer(OfSandbox, sandbox.Remembered)
	return set, err
}

func (s *Set) add(owner Owner, writes core.Writes) error {
	if !writes.IsSet() {
		return nil
	}
	parsed, err := parseLayer(owner, writes)
	if err != nil {
		return err
	}
	s.layers = append(s.layers, parsed)
	if stated := time.Duration(writes.AskSeconds) * time.Second; stated > 0 && (s.AskTime == 0 || stated < s.AskTime) {
		s.AskTime = stated
	}
	return nil
}

func parseLayer(owner Owner, writes core.Writes) (l layer, err error) {
	l = layer{owner: owner, otherwise: writes.Default}
	l.allow, err = parseList(writes.Allow, core.AllowWrite)
	if err != nil {
		return l, err
	}
	l.ask, err = parseList(writes.Ask, core.AskWrite)
	if err != nil {
		return l, err
	}
	l.deny, err = parseList(writes.Deny, core.DenyWrite)
	return l, err
}

func parseList(list []core.WriteRule, action core.WriteAction) ([]*rule, error) {
	if len(list) > core.MaxWriteRules {
		return nil, core.Errorf(core.CodeInvalid,
			"writes.%s has %d rules, and takes at most %d", action, len(list), core.MaxWriteRules)
	}
	parsed := make([]*rule, len(list))
	for i, given := range list {
		var err error
		parsed[i], err = parseRule(given, action)
		if err != nil {
			return nil, core.Errorf(core.CodeInvalid, "writes.%s[%d] (%.200q): %v", action, i, given.Label(), err)
		}
	}
	return parsed, nil
}

// CheckRemembered refuses a rule that may not be remembered as the answer to a request. The rule must apply to the
// request, and be narrow: one method, in one part of one site. Otherwise one approval could open everything.
func CheckRemembered(given core.WriteRule, action core.WriteAction, request *decode.Request) error {
	refuse := func(problem string) error {
		return core.Errorf(core.CodeInvalid, "remember (%.200q): %s", given.Label(), problem)
	}
	r, err := parseRule(given, action)
	switch {
	case err != nil:
		return refuse(err.Error())
	case action == core.DenyWrite && !r.mayCover(request, true):
		return refuse("it does not name this request")
	case action == core.DenyWrite:
		return nil
	case r.method == anyMethod || (r.method == "" && !request.IsStream()) || r.url.isWholeSite():
		return refuse("it is too broad; give it this request's method, and a URL with its host, its port and a path")
	case !r.covers(request):
		return refuse("it does not allow this request; the approval's own rule, if it has one, does")
	}
	return nil
}
