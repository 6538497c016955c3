package mcp

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"cubby/client"
	"cubby/internal/cli/fakeapi"
)

// rig is a Config over a fake API, for what a real sandbox cannot be made to do at will.
type rig struct {
	*fakeapi.Server
	config              Config
	launched, destroyed atomic.Int64
	warnings            sync.Map
}

func newRig(t *testing.T) *rig {
	r := &rig{Server: fakeapi.New(t)}
	r.config = Config{
		Client: r.Client,
		Launch: func(context.Context) (client.Sandbox, error) {
			r.launched.Add(1)
			return client.Sandbox{ID: fakeapi.SandboxID, TTLSeconds: 300}, nil
		},
		CheckShell: func(context.Context) error { return nil },
		Destroy:    func(context.Context, client.Sandbox) { r.destroyed.Add(1) },
		Warn:       func(format string, args ...any) { r.warnings.Store(fmt.Sprintf(format, args...), true) },
	}
	return r
}

// model is a client, over stdio.
func (r *rig) model(t *testing.T) *sdk.ClientSession {
	serverIn, clientOut := io.Pipe()
	clientIn, serverOut := io.Pipe()
	served := make(chan error)
	go func() { served <- ServeStdio(context.Background(), r.config, serverIn, serverOut) }()
	t.Cleanup(func() { r.Must(<-served) })
	return connect(t, &sdk.IOTransport{Reader: clientIn, Writer: clientOut})
}

func dial(t *testing.T, transport sdk.Transport) (*sdk.ClientSession, error) {
	return sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).Connect(t.Context(), transport, nil)
}

func connect(t *testing.T, transport sdk.Transport) *sdk.ClientSession {
	t.Helper()
	model, err := dial(t, transport)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = model.Close() }) // the test may have ended it
	return model
}

type args = map[string]any

// call returns a result's text, which starts with "ERROR " if it is one.
func call(t *testing.T, model *sdk.ClientSession, tool string, arguments args) string {
	t.Helper()
	result, err := model.CallTool(t.Context(), &sdk.CallToolParams{Name: tool, Arguments: arguments})
	if err != nil {
		t.Fatal(err)
	}
	return map[bool]string{true: "ERROR "}[result.IsError] + result.Content[0].(*sdk.TextContent).Text
}

func expect(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if wanted, banned := strings.CutPrefix(part, "!"); strings.Contains(text, wanted) == banned {
			t.Errorf("want %q in %.1000q", part, text)
		}
	}
}
