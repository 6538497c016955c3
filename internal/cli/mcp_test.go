package cli

import (
	"bytes"
	"io"
	"slices"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"cubby/client"
	"cubby/internal/cli/fakeapi"
	"cubby/internal/cli/stdio"
)

func TestMCPRefusesBadSettingsAtOnce(t *testing.T) {
	h := newCLIHarness(t)
	h.On("GET /v1/profiles/{name}", fakeapi.Refuse(404, client.CodeProfileNotFound, "no such profile"))
	h.On("GET /v1/secrets/{name}", fakeapi.Refuse(404, client.CodeSecretNotFound, "no such secret"))
	h.write("file", "")
	const listen = "--listen 127.0.0.1:0"
	for _, c := range [][3]string{
		{"--profile nobody", "", "no such profile"},
		{"--secret NONE", "", "no such secret"},
		{"--run-tool yes", "", "auto, on or off"},
		{"--allow bad!host", "", "bad!host"},
		{"--ttl 0", "", "more than zero"},
		{"--out file", "", "not a folder"},
		{"--file missing", "", "--file:"},
		{"--cookies -", "", "carries the protocol"},
		{"--max-sessions 2", "", "add --listen"},
		{listen, "short", "16 or more"},
		{listen, "test-key", "looks like an API key"},
		{listen, "cubby_0123456789abcdef", "looks like an API key"},
		{"--listen 7412", "0123456789abcdef", "HOST:PORT"},
	} {
		t.Setenv(mcpTokenVariable, c[1])
		stdout, stderr := h.cubby(1, strings.Fields("mcp "+c[0])...)
		if h.expect(stderr, c[2]); stdout != "" || (c[1] != "" && strings.Contains(stderr, c[1])) {
			t.Errorf("%s printed %q and %q", c[0], stdout, stderr)
		}
	}
}

func TestMCPOffersAShellOnlyWhereItReadsNoLogin(t *testing.T) {
	h := newCLIHarness(t)
	h.On("GET /v1/profiles/open", fakeapi.Reply(client.Profile{}))
	h.On("GET /v1/profiles/sealed", fakeapi.Reply(client.Profile{ProfileSettings: client.ProfileSettings{Cookies: "sealed"}}))
	h.On("GET /v1/snapshots/{name}", fakeapi.Reply(client.Snapshot{}))
	h.On("GET /v1/volumes/{name}", fakeapi.Reply(client.Volume{}))
	h.write("cookies.txt", "a=b")
	for flags, want := range map[string]bool{
		"": true, "--profile sealed": true, "--volume data": true, "--profile open --run-tool on": true,
		"--run-tool off": false, "--profile open": false, "--from-snapshot s": false, "--browser-volume b": false,
		"--volume b:/home/browser/": false, "--profile sealed --cookies cookies.txt": false,
	} {
		serverIn, clientOut := io.Pipe()
		clientIn, serverOut := io.Pipe()
		var stderr bytes.Buffer
		exited := make(chan int, 1)
		go func() {
			exited <- (&app{Streams: &stdio.Streams{Stdin: serverIn, Stdout: serverOut, Stderr: &stderr}}).execute(t.Context(), strings.Fields("mcp "+flags))
			h.Must(serverIn.Close())
		}()
		model, err := sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).Connect(t.Context(), &sdk.IOTransport{Reader: clientIn, Writer: clientOut}, nil)
		if err != nil {
			t.Fatal(flags, err, <-exited, &stderr)
		}
		listed, err := model.ListTools(t.Context(), nil)
		if err != nil || slices.ContainsFunc(listed.Tools, func(tool *sdk.Tool) bool { return tool.Name == "run" }) != want {
			t.Errorf("%q: want a run tool: %t; %v", flags, want, err)
		}
		if h.Must(model.Close()); <-exited != 0 {
			t.Errorf("%q failed: %s", flags, &stderr)
		}
	}
	if _, made := h.Received("POST /v1/sandboxes"); made {
		t.Error("a sandbox was made before any call")
	}
}
