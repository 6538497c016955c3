// Package writerules finds out which write rules bind a sandbox, and words rules for people.
package writerules

import (
	"context"
	"slices"
	"strings"

	"cubby/client"
	"cubby/internal/cli/readable"
	"cubby/internal/core"
)

// Binding says what the rules that bind a sandbox can do.
type Binding struct {
	// HasRules is set if the sandbox's writes are known to be judged and recorded.
	HasRules bool
	// CanAsk is set if a request may be held for a person.
	CanAsk bool
}

// BindingOf combines the rules of several owners. A nil stands for an owner with no rules.
func BindingOf(owners ...*client.Writes) (binding Binding) {
	for _, writes := range owners {
		if writes != nil {
			binding.HasRules = true
			binding.CanAsk = binding.CanAsk || writes.Default == client.AskWrites || len(writes.Ask) > 0
		}
	}
	return binding
}

// LookUp combines a sandbox's own rules, its ancestors' and its profile's.
func LookUp(ctx context.Context, c *client.Client, sandbox client.Sandbox) Binding {
	owners := []*client.Writes{sandbox.Writes}
	for _, inherited := range sandbox.InheritedWrites {
		owners = append(owners, &inherited)
	}
	if sandbox.Profile == "" {
		return BindingOf(owners...)
	}
	profile, err := c.GetProfile(ctx, sandbox.Profile)
	binding := BindingOf(append(owners, profile.Writes)...)
	// To watch in vain costs little, and not to watch would leave a request waiting in silence.
	binding.CanAsk = binding.CanAsk || err != nil
	return binding
}

// Add returns a list with those of more rules that it lacks. It does not change the given list.
func Add(list []client.WriteRule, more ...client.WriteRule) []client.WriteRule {
	list = slices.Clone(list)
	for _, rule := range more {
		text := Text(rule)
		if !slices.ContainsFunc(list, func(other client.WriteRule) bool { return Text(other) == text }) {
			list = append(list, rule)
		}
	}
	return list
}

// Text returns a rule as a flag takes it.
func Text(rule client.WriteRule) string { return core.WriteRule(rule).String() }

// Lines describes one owner's rules: the default, and then a line for each rule. It returns nil for no rules.
func Lines(writes *client.Writes) []string {
	if writes == nil {
		return nil
	}
	var lines []string
	if writes.Default != "" {
		lines = append(lines, writes.Default+" by default")
	}
	add := func(verdict string, rules []client.WriteRule) {
		for _, rule := range rules {
			lines = append(lines, verdict+" "+Text(rule))
		}
	}
	add(client.AllowWrites, writes.Allow)
	add(client.AskWrites, writes.Ask)
	add(client.DenyWrites, writes.Deny)
	if writes.AskSeconds > 0 {
		lines = append(lines, "hold a request for up to "+readable.Seconds(writes.AskSeconds))
	}
	return lines
}

// AllowOnly returns the flags that allow some writes and refuse all others, quoted for a shell.
func AllowOnly(rules []client.WriteRule) string {
	flags := []string{"--read-only"}
	for _, rule := range rules {
		flags = append(flags, "--allow-write", core.WriteRule(rule).Quoted())
	}
	return strings.Join(flags, " ")
}
