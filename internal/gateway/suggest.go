package gateway

import (
	"maps"
	"slices"

	"cubby/internal/sandbox"
)

// Suggest returns the shortest allow list without wildcards under which all of a log's allowed connections are made.
func Suggest(log []sandbox.Egress) []string {
	entries := map[string]bool{}
	for _, entry := range log {
		to := targetOf(entry.Host, uint16(entry.Port))
		switch {
		case !entry.Allowed || to.port == 0:
		case slices.Contains(webPorts, to.port):
			entries[to.host()] = true
		default:
			entries[to.authority()] = true
		}
	}
	return append([]string{}, slices.Sorted(maps.Keys(entries))...)
}
