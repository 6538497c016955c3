package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"cubby/client"
	"cubby/e2e/fixture"
)

// checkoutPath returns an absolute path.
func checkoutPath(t *testing.T, path ...string) string {
	return must(filepath.Abs(filepath.Join(append([]string{".."}, path...)...)))(t)
}

// stockClient returns a path among the clients that scripts/clients.sh installs.
func stockClient(t *testing.T, path string) string {
	t.Helper()
	found := checkoutPath(t, ".tools/clients", path)
	if _, err := os.Stat(found); err != nil {
		t.Fatalf("%v; run: make clients", err)
	}
	return found
}

// clientEnvironment points clients at the server. Whatever else they would call meets a proxy that is not there.
func (s *server) clientEnvironment(t *testing.T) []string {
	env := append(fixture.Environment(t.TempDir()), "HOME="+t.TempDir(), "PYTHONDONTWRITEBYTECODE=",
		"CUBBY_API="+s.URL, "CUBBY_API_KEY="+s.Key, "PANDASTACK_API="+s.URL, "PANDASTACK_API_KEY="+s.Key,
		"NODE_PATH="+stockClient(t, "node/node_modules"), "no_proxy=127.0.0.1,localhost", "NO_PROXY=127.0.0.1,localhost")
	for _, name := range []string{"http_proxy", "https_proxy", "all_proxy", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"} {
		env = append(env, name+"=http://127.0.0.1:1")
	}
	return env
}

// agentKeyFor returns a new key that can only fork one profile, and drive its own sandboxes.
func (s *server) agentKeyFor(t *testing.T, tenant, profile string) string {
	request := client.KeyRequest{Tenant: tenant, Role: client.AgentRole, Profiles: []string{profile}}
	return must(s.Client.CreateKey(t.Context(), request))(t).Secret
}

// python prepares a run on the host, with the stock clients at hand.
func (s *server) python(t *testing.T, args ...string) *program {
	return newProgram(t, stockClient(t, "python/bin/python"), s.clientEnvironment(t), args...)
}

// node prepares a run of Node.js, as python does for Python. Only require finds the stock clients.
func (s *server) node(t *testing.T, args ...string) *program {
	return newProgram(t, "node", s.clientEnvironment(t), args...)
}
