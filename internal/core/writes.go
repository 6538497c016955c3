package core

import (
	"cmp"
	"reflect"
	"slices"
	"time"
)

// WriteAction is what happens to a write.
type WriteAction string

// The actions.
const (
	AllowWrite WriteAction = "allow"
	AskWrite   WriteAction = "ask"
	DenyWrite  WriteAction = "deny"
)

// The limits on write rules, and on the wait for a person.
const (
	MaxWriteRules = 256
	// MaxInheritedWrites bounds the ancestors whose rules bind one sandbox.
	MaxInheritedWrites = 16
	DefaultAskTime     = 5 * time.Minute
	MaxAskTime         = time.Hour
)

// Writes are one owner's rules on the requests that change something at a site, or a change to such rules.
// The zero value is no rules at all: the gateway then neither judges nor records writes.
type Writes struct {
	// Default is the action for a write that no rule names. Stored rules always have one.
	Default WriteAction `json:"default,omitempty"`
	// In a change, a nil list keeps the stored list and an empty one clears it.
	Allow      []WriteRule `json:"allow,omitzero"`
	Ask        []WriteRule `json:"ask,omitzero"`
	Deny       []WriteRule `json:"deny,omitzero"`
	AskSeconds int         `json:"ask_seconds,omitempty"`
	// None, in a change, removes all rules. It is never stored.
	None bool `json:"none,omitempty"`
}

// IsSet reports whether stored rules bind anything.
func (w Writes) IsSet() bool { return w.Default != "" }

// namesNothing reports whether a change leaves every field out.
func (w Writes) namesNothing() bool { return reflect.ValueOf(w).IsZero() }

// Amended returns the rules with what a change names, and keeps the rest.
// New rules with no default deny other writes if they have an allow list, as a network's allow list does.
func (w Writes) Amended(change Writes) Writes {
	if change.None {
		return Writes{}
	}
	if change.namesNothing() {
		return w
	}
	if change.Allow != nil {
		w.Allow = change.Allow
	}
	if change.Ask != nil {
		w.Ask = change.Ask
	}
	if change.Deny != nil {
		w.Deny = change.Deny
	}
	w.AskSeconds = cmp.Or(change.AskSeconds, w.AskSeconds)
	implied := AllowWrite
	if w.Allow != nil {
		implied = DenyWrite
	}
	w.Default = cmp.Or(change.Default, w.Default, implied)
	return w
}

// Replaced returns the rules that take w's place. Rules that do not state their default only amend w,
// so that an empty or null value never allows anything.
func (w Writes) Replaced(next Writes) Writes {
	if next.Default != "" {
		return Writes{}.Amended(next)
	}
	return w.Amended(next)
}

// With returns the rules with one more in the list of an action, unless that list has it already.
func (w Writes) With(action WriteAction, rule WriteRule) Writes {
	list := map[WriteAction]*[]WriteRule{AllowWrite: &w.Allow, AskWrite: &w.Ask, DenyWrite: &w.Deny}[action]
	*list = appendNew(*list, rule)
	return w
}

// SandboxWrites are the rules that bind a sandbox, apart from its profile's. The strictest of them applies.
type SandboxWrites struct {
	// Inherited are the rules of its ancestors, oldest first.
	Inherited []Writes `json:"inherited,omitempty"`
	Own       Writes   `json:"own,omitzero"`
	// Remembered has the answers that a person gave once and for all, in Allow and Deny.
	// They apply only to writes that would be held, and forks do not inherit them.
	Remembered Writes `json:"remembered,omitzero"`
}

// Heritable returns the rules that bind the sandbox's snapshots and forks.
func (s SandboxWrites) Heritable() []Writes {
	if !s.Own.IsSet() {
		return s.Inherited
	}
	return appendNew(s.Inherited, s.Own)
}

// Inheriting returns the rules, bound also by those of a snapshot.
func (s SandboxWrites) Inheriting(more []Writes) (SandboxWrites, error) {
	for _, each := range more {
		if !reflect.DeepEqual(each, s.Own) {
			s.Inherited = appendNew(s.Inherited, each)
		}
	}
	if len(s.Inherited) > MaxInheritedWrites {
		return s, Errorf(CodeTooLarge, "a sandbox inherits at most %d different sets of write rules; "+
			"fork one of its earlier ancestors", MaxInheritedWrites)
	}
	return s, nil
}

// appendNew returns a list that has an item. It does not write to the given list's array.
func appendNew[T any](list []T, item T) []T {
	if slices.ContainsFunc(list, func(other T) bool { return reflect.DeepEqual(other, item) }) {
		return list
	}
	return append(slices.Clip(list), item)
}

// HeldReason is a write's Reason while the write waits for a person. Its entry changes when the wait ends.
const HeldReason = "it was held for approval, and nobody has approved it"

// Write is one entry in a sandbox's record of writes.
type Write struct {
	// Number orders a sandbox's writes, from 1.
	Number int64     `json:"Number"`
	Time   time.Time `json:"Time"`
	Method string    `json:"Method"`
	// URL has its secrets masked.
	URL     string `json:"URL"`
	Allowed bool   `json:"Allowed"`
	Reason  string `json:"Reason"`
	// Status is the site's answer, or 0 if there has been none.
	Status int `json:"Status"`
	// Rule is the rule that would allow such a write. It is zero if no rule could.
	Rule WriteRule `json:"Rule"`
	// Remedy says how the owner can allow a write that was refused.
	Remedy string `json:"Remedy"`
	// DuringCheck is set if Cubby's check of the login was running in the sandbox.
	DuringCheck bool `json:"DuringCheck"`
	// Omitted, unless zero, makes the entry stand for that many refused writes which the record had no room for.
	Omitted int64 `json:"Omitted"`
}
