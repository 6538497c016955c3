package gateway

import (
	"slices"
	"strings"

	"cubby/internal/core"
)

// MissingEntries returns the entries that the policy's allow list would need, to allow what a log shows as blocked.
// It omits hosts on the deny list. It also omits names that are not valid entries, since a guest chose them.
func (p Policy) MissingEntries(log []core.Egress) []string {
	// A lookup does not say which port was wanted. If the list uses unusual ports, 80 and 443 probably would not help.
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

// IsAllowEntry reports whether a text is one entry of an allow list, in its canonical spelling.
func IsAllowEntry(entry string) bool {
	r, err := parseAllowRule(entry)
	return err == nil && r.text == entry
}
