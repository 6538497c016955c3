package e2e

import (
	"bufio"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"cubby/client"
)

// mcpClient is the official SDK's client, in the place of a model and its host.
type mcpClient struct {
	*sdk.ClientSession
	t *testing.T
	// heard gets all the text that the model is given.
	heard *strings.Builder
}

type toolArgs = map[string]any

func connectMCP(t *testing.T, transport sdk.Transport) mcpClient {
	t.Helper()
	session := must(sdk.NewClient(&sdk.Implementation{Name: "e2e"}, nil).Connect(t.Context(), transport, nil))(t)
	t.Cleanup(func() { _ = session.Close() }) // the test may have ended it
	m := mcpClient{session, t, &strings.Builder{}}
	m.heard.WriteString(session.InitializeResult().Instructions)
	return m
}

// mcpAs prepares a run of cubby mcp with a tenant's key.
func mcpAs(t *testing.T, key string, flags ...string) *program {
	p := shared.cubby(t, append([]string{"mcp"}, flags...)...)
	p.Env = append(p.Env, "CUBBY_API_KEY="+key)
	return p
}

func (p *program) overStdio(t *testing.T) mcpClient {
	t.Helper()
	p.Stdout = nil
	return connectMCP(t, &sdk.CommandTransport{Command: p.Cmd, TerminateDuration: time.Minute})
}

const mcpToken = "a-token-for-the-tests"

type withMCPToken struct{}

func (withMCPToken) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+mcpToken)
	return http.DefaultTransport.RoundTrip(r)
}

// overHTTP starts the program, and returns a transport to the address that the program prints.
func (p *program) overHTTP(t *testing.T) *sdk.StreamableClientTransport {
	t.Helper()
	p.Args, p.Env, p.Stderr = append(p.Args, "--listen", "127.0.0.1:0"), append(p.Env, "CUBBY_MCP_TOKEN="+mcpToken), nil
	log := bufio.NewReader(must(p.StderrPipe())(t))
	check(t, p.Start())
	for {
		if _, url, ok := strings.Cut(must(log.ReadString('\n'))(t), "serving MCP at "); ok {
			go func() { _, _ = io.Copy(io.Discard, log) }() // it ends with the program
			return &sdk.StreamableClientTransport{Endpoint: strings.TrimSpace(url), HTTPClient: &http.Client{Transport: withMCPToken{}}, MaxRetries: -1}
		}
	}
}

func (m mcpClient) in(t *testing.T) mcpClient { return mcpClient{m.ClientSession, t, m.heard} }

func (m mcpClient) result(tool string, args toolArgs, wantError bool) (string, []sdk.Content) {
	m.t.Helper()
	result := must(m.CallTool(m.t.Context(), &sdk.CallToolParams{Name: tool, Arguments: args}))(m.t)
	text := result.Content[0].(*sdk.TextContent).Text
	m.heard.WriteString(text)
	if result.IsError != wantError {
		m.t.Fatalf("%s %v: is an error: %t\n%s", tool, args, result.IsError, text)
	}
	return text, result.Content[1:]
}

// call makes a call that must succeed, and say all of wants.
func (m mcpClient) call(tool string, args toolArgs, wants ...string) string {
	m.t.Helper()
	text, _ := m.result(tool, args, false)
	wantContains(m.t, tool, text, wants...)
	return text
}

func (m mcpClient) fails(tool string, args toolArgs, wants ...string) {
	m.t.Helper()
	text, _ := m.result(tool, args, true)
	wantContains(m.t, tool, text, wants...)
}

func (m mcpClient) has(name string) bool {
	return slices.ContainsFunc(must(m.ListTools(m.t.Context(), nil))(m.t).Tools, func(tool *sdk.Tool) bool { return tool.Name == name })
}

// find returns the first group of a pattern in a result.
func (m mcpClient) find(pattern, text string) string {
	m.t.Helper()
	found := regexp.MustCompile(pattern).FindStringSubmatch(text)
	if found == nil {
		m.t.Fatalf("no %s in %s", pattern, text)
	}
	return found[1]
}

func (m mcpClient) ref(element, snapshot string) string {
	m.t.Helper()
	return m.find(regexp.QuoteMeta(element)+`.*ref=([\w-]+)`, snapshot)
}

func wantSandboxes(t *testing.T, c *client.Client, count int) []client.Sandbox {
	t.Helper()
	sandboxes := must(c.ListSandboxes(t.Context()))(t)
	if len(sandboxes) != count {
		t.Fatalf("there are %d sandboxes, want %d", len(sandboxes), count)
	}
	return sandboxes
}
