package gateway

import (
	"slices"
	"strings"

	"cubby/internal/core"
)

// MissingEntries returns what the policy's allow list would need, to let through what a log shows as blocked.
// It leaves out what that denies by name, and whatever is no valid entry, since a guest chose these names.
func (p Policy) MissingEntries(log []core.Egress) []string {
	// A lookup does not say which port was wanted. Where sites are on unusual ports, the web's would not help.
	usesOtherPorts := slices.ContainsFunc(p.own.allow, func(r rule) bool {
		return r.anyPort || (r.port != 0 && !slices.Contains(webPorts, r.port))
	})
	var entries []string
	for _, blocked := range log {
		if blocked.Allowed || !strings.Contains(blocked.Reason, "allow list") {
			continue
		}
		to := targetOf(blocked.Host, uint16(blocked.Port))
		isLookup := to.port == 0
		isAllowed := p.judge(to).allowed || (isLookup && p.judgeLookup(to.name).allowed)
		if isAllowed || !p.judgeByDenyList(to).allowed || (isLookup && to.name == "") {
			continue
		}
		entry := entryFor(to)
		if isLookup && usesOtherPorts {
			entry += ":*"
		}
		if IsAllowEntry(entry) && !slices.Contains(entries, entry) {
			entries = append(entries, entry)
		}
	}
	return entries
}

// IsAllowEntry reports whether a text is one entry of an allow list, in its plainest spelling.
func IsAllowEntry(entry string) bool {
	r, err := parseAllowRule(entry)
	return err == nil && r.text == entry
}
