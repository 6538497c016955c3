package egress

import (
	"strings"

	"cubby/internal/core"
	"cubby/internal/network/gateway"
)

// Policies are the policies that apply to one sandbox and that its owner can change.
type Policies struct {
	SandboxID string
	Sandbox   core.Network
	// ProfileName is empty for a sandbox with no profile.
	ProfileName string
	Profile     core.Network
}

// Advisor suggests the CLI commands that would allow blocked hosts.
type Advisor struct {
	sandboxID, profileName string
	own, profile           gateway.Policy
}

// Advisor parses the policies once, so that advice on many log entries is cheap.
func (p Policies) Advisor() Advisor {
	// The errors are dropped because both policies were validated when they were stored.
	own, _ := gateway.ParsePolicy(p.Sandbox)
	profile, _ := gateway.ParsePolicy(p.Profile)
	return Advisor{sandboxID: p.SandboxID, profileName: p.ProfileName, own: own, profile: profile}
}

// Remedy returns the command that allows what a log shows as blocked, or "" if there is none.
func (a Advisor) Remedy(log []core.Egress) string {
	var commands []string
	if flag := allowAlso(a.profile, log); a.profileName != "" && flag != "" {
		commands = append(commands, "cubby profile set "+a.profileName+" "+flag)
	}
	if flag := a.OwnFlag(log); a.sandboxID != "" && flag != "" {
		commands = append(commands, "cubby sandbox network "+a.sandboxID+" "+flag)
	}
	return strings.Join(commands, " && ")
}

// OwnFlag returns the flag that the sandbox's own policy would have needed, or "".
func (a Advisor) OwnFlag(log []core.Egress) string { return allowAlso(a.own, log) }

// maxSuggested keeps a command readable, however many names a guest has tried.
const maxSuggested = 10

func allowAlso(policy gateway.Policy, log []core.Egress) string {
	entries := policy.MissingEntries(log)
	if len(entries) == 0 {
		return ""
	}
	list := strings.Join(entries[:min(len(entries), maxSuggested)], ",")
	// A valid entry has no other character that a shell reads.
	if strings.ContainsAny(list, "*[") {
		list = "'" + list + "'"
	}
	return "--allow-also " + list
}
