package core

import (
	"slices"
	"strings"
)

// Network is an egress policy, or a change to one.
//
// A policy states its reach with Open or Allow. One that has neither takes the default of its owner: the learnt
// hosts for a profile, no further limit for a tenant or a profile's fork, and the public internet for another sandbox.
type Network struct {
	Open bool `json:"open,omitempty"`
	// Allow is the allow list. An empty list allows nothing, and nil means that no list is stated.
	Allow []string `json:"allow"`
	// AllowAlso adds to the allow list. A policy that has no list keeps these until Cubby has learnt one.
	AllowAlso []string `json:"allow_also,omitempty"`
	// Learnt is set if Cubby chose Allow, from the hosts of a login.
	Learnt bool     `json:"learnt,omitempty"`
	Deny   []string `json:"deny,omitempty"`
	// ReportOnly lets through, and marks in the log, what Allow would refuse.
	ReportOnly bool `json:"report_only,omitempty"`
	// MaxKBPerSecond, unless zero, bounds each direction.
	MaxKBPerSecond int `json:"max_kb_per_second,omitempty"`
}

// StatesReach reports whether the policy says itself where connections may go.
func (n Network) StatesReach() bool { return n.Open || n.Allow != nil }

// Amended returns the policy with what a change names, and keeps the rest.
// A deny entry stays until the change allows that very entry.
func (n Network) Amended(change Network) Network {
	if change.StatesReach() {
		n.Open, n.Allow = change.Open, change.Allow
		n.AllowAlso, n.Learnt, n.ReportOnly = nil, false, false
	}
	if n.Allow != nil {
		n.Allow = union(n.Allow, change.AllowAlso)
	} else {
		n.AllowAlso = union(n.AllowAlso, change.AllowAlso)
	}
	allowed := slices.Concat(change.Allow, change.AllowAlso)
	n.Deny = union(without(n.Deny, allowed), change.Deny)
	n.ReportOnly = n.ReportOnly || change.ReportOnly
	if change.MaxKBPerSecond > 0 {
		n.MaxKBPerSecond = change.MaxKBPerSecond
	}
	return n
}

// Replaced returns the policy that takes n's place. One that does not state its reach only amends n,
// so that an empty or null value never opens anything.
func (n Network) Replaced(next Network) Network {
	if next.StatesReach() {
		return Network{}.Amended(next)
	}
	return n.Amended(next)
}

// StartedOver returns a profile's policy after a PUT. If next states its reach, or asks for the fence with Learnt,
// next replaces the policy. Otherwise the allow list, the deny list and the rate stay, and Open and ReportOnly go.
func (n Network) StartedOver(next Network) Network {
	if next.Learnt {
		return Network{}.Amended(next)
	}
	n.Open, n.ReportOnly = false, false
	return n.Replaced(next)
}

// Forked returns the policy of a fork that asks for a change. A fork's rate can only be lower than its parent's.
func (n Network) Forked(change Network) Network {
	fork := n.Amended(change)
	if n.MaxKBPerSecond > 0 {
		fork.MaxKBPerSecond = min(fork.MaxKBPerSecond, n.MaxKBPerSecond)
	}
	return fork
}

// FencedTo returns the policy limited to the hosts that a login is for.
// A reach that the owner has stated stays as it is.
func (n Network) FencedTo(hosts []string) Network {
	if n.StatesReach() && !n.Learnt {
		return n
	}
	n.Allow = union([]string{}, slices.Concat(n.Allow, hosts, n.AllowAlso))
	n.AllowAlso, n.Learnt = nil, true
	return n
}

// union appends the entries that list lacks. It is nil only if list is nil, and nothing is added.
func union(list, added []string) []string {
	list = slices.Clone(list)
	has := setOf(list)
	for _, entry := range added {
		if !has[foldEntry(entry)] {
			has[foldEntry(entry)] = true
			list = append(list, entry)
		}
	}
	return list
}

func without(list, dropped []string) []string {
	isDropped := setOf(dropped)
	return slices.DeleteFunc(slices.Clone(list), func(entry string) bool { return isDropped[foldEntry(entry)] })
}

func setOf(entries []string) map[string]bool {
	set := make(map[string]bool, len(entries))
	for _, entry := range entries {
		set[foldEntry(entry)] = true
	}
	return set
}

func foldEntry(entry string) string { return strings.ToLower(strings.TrimSpace(entry)) }
