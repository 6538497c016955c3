package mcp

import (
	"testing"

	"cubby/internal/guest/proto/wire"
)

func TestDevToolsPortIsTheAgents(t *testing.T) {
	if devToolsPort != wire.BrowserPort {
		t.Errorf("the guard watches port %d, but the browser listens on %d", devToolsPort, wire.BrowserPort)
	}
}
