package gateway

import (
	"maps"
	"slices"

	"cubby/internal/core"
)

// Suggest returns the shortest allow list without wildcards under which all of a log's allowed connections are made.
func Suggest(log []core.Egress) []string {
	entries := map[string]bool{}
	for _, entry := range log {
		if entry.Allowed && entry.Port != 0 {
			entries[entryFor(targetOf(entry.Host, uint16(entry.Port)))] = true
		}
	}
	return append([]string{}, slices.Sorted(maps.Keys(entries))...)
}

// entryFor returns the allow list entry that lets a connection through.
func entryFor(to target) string {
	if to.port == 0 || slices.Contains(webPorts, to.port) {
		return to.host()
	}
	return to.authority()
}

// OnEveryPort returns the entries that allow hosts on any port, since cookies ignore ports. A host may start with "*.".
// It leaves out a host that no entry may name.
func OnEveryPort(hosts []string) []string {
	entries := []string{}
	for _, host := range hosts {
		if r, err := parseAllowRule(host + ":*"); err == nil {
			entries = append(entries, r.text)
		}
	}
	return entries
}
