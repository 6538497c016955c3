package httpapi

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/danielgtaylor/huma/v2"

	"cubby/internal/core"
	"cubby/internal/sys/seal"
)

// sandboxRoutes returns the routes under a sandbox, and whether each has a body.
func sandboxRoutes(t *testing.T) map[string]bool {
	key, err := seal.Parse([]byte(strings.Repeat("k", 32)))
	if err != nil {
		t.Fatal(err)
	}
	routes := map[string]bool{}
	for path, item := range New(Config{Key: key}).(*server).huma.OpenAPI().Paths {
		for _, op := range []*huma.Operation{item.Get, item.Post, item.Put, item.Patch, item.Delete} {
			if op != nil && strings.HasPrefix(path, "/v1/sandboxes/{id}") {
				routes[op.Method+" "+path] = op.RequestBody != nil
			}
		}
	}
	return routes
}

// A new route fails this test until someone has decided whether it needs the guest.
func TestOnlyRoutesThatNeedTheGuestAreRoutedAsWakes(t *testing.T) {
	inGuest := []string{
		"browser", "cdp", "check-login", "commands", "cookies", "exec", "fs", "logs", "ports", "terminal", "tunnel", "wake",
	}
	needState := []string{"fork", "fork-tree", "reset", "snapshots"}
	asleep := core.Sandbox{Status: core.Hibernated}
	paused := core.Sandbox{Status: core.Hibernated, RecoverTo: core.Paused}
	routes := sandboxRoutes(t)
	for _, pattern := range slices.Sorted(maps.Keys(routes)) {
		_, rest, _ := strings.Cut(pattern, "{id}/")
		group, _, _ := strings.Cut(rest, "/")
		want := slices.Contains(inGuest, group) || slices.Contains(needState, group)
		if got := needsPlacement(asleep, pattern); got != want {
			t.Errorf("%s places a hibernated sandbox: %v", pattern, got)
		}
		want = group == "resume" || slices.Contains(needState, group)
		if got := needsPlacement(paused, pattern); got != want {
			t.Errorf("%s places a paused sandbox: %v", pattern, got)
		}
	}
	for _, pattern := range inRecords {
		if hasBody, exists := routes[pattern]; hasBody || !exists {
			t.Errorf("%s has a body, or is no route", pattern)
		}
	}
}
