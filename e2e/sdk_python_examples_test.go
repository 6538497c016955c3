package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"cubby/client"
	"cubby/examples/demoshop"
)

// pythonExamples runs the scripts of examples/sdk, as a tenant of their own.
type pythonExamples struct {
	// key is an agent's.
	key string
	at  *testShop
}

func (e pythonExamples) prepare(t *testing.T, name string, args ...string) *program {
	p := shared.python(t, append([]string{checkoutPath(t, "examples/sdk", name)}, args...)...)
	p.Env = append(p.Env, "PYTHONPATH="+checkoutPath(t, "sdk/python/src"), "SHOP_URL="+e.at.url, "CUBBY_API_KEY="+e.key)
	return p
}

// setUpExampleShop runs the example that creates the profile "shop", in a new tenant.
// It returns that tenant's client, and an agent's key for the other examples.
func setUpExampleShop(t *testing.T, tenant string, at *testShop) (owner *client.Client, agentKey string) {
	owner, ownerKey := shared.tenant(t, tenant)
	setUp := shared.python(t, checkoutPath(t, "examples/sdk/set_up_shop.py"))
	setUp.Env = append(append(setUp.Env, pythonShopVariables(t, at)...), "CUBBY_API_KEY="+ownerKey)
	setUp.exits(t, 0)
	t.Cleanup(func() {
		wantEqual(t, "sandboxes that are left", len(must(owner.ListSandboxes(context.Background()))(t)), 0)
		must(owner.DeleteProfile(context.Background(), "shop"))(t)
	})
	return owner, shared.agentKeyFor(t, tenant, "shop")
}

func TestPythonExamples(t *testing.T) {
	t.Parallel()
	at := newTestShop("python-examples")
	_, key := setUpExampleShop(t, "python-examples", at)
	e := pythonExamples{key, at}
	wantEqual(t, "log in and fork", e.prepare(t, "log_in_and_fork.py").exits(t, 0),
		"The sandbox: Your orders\nIts fork: Your orders, with a note\nRefused: POST "+at.url+"/logout\n")
	t.Run("a batch of 8", e.testBatch)
	t.Run("hibernate and wake", func(t *testing.T) {
		wantEqual(t, "its output", e.prepare(t, "hibernate_and_wake.py").exits(t, 0), "It is hibernated\nIt is running\nYour orders: the draft is only in memory\n")
	})
	t.Run("an agent loop", e.testAgentLoop)
	t.Run("browser-use", e.testBrowserUse)
	t.Run("one task", func(t *testing.T) {
		p, newest := e.prepare(t, "one_task.py"), demoshop.Invoices()[0]
		wantContains(t, "its output", p.exits(t, 0), "Downloading the newest invoice", "out/screenshot.png")
		wantEqual(t, "the invoice", readFile(t, p.Dir, "out", newest.FileName()), string(newest.PDF()))
		wantContains(t, "the screenshot", readFile(t, p.Dir, "out/screenshot.png"), "\x89PNG")
	})
	wantEqual(t, "logins", e.at.Logins(), 1)
}

func (e pythonExamples) testBatch(t *testing.T) {
	onlyInFullRun(t)
	p := e.prepare(t, "batch_of_eight.py")
	sandboxes := map[string]bool{}
	for line := range strings.Lines(p.exits(t, 0)) {
		sandboxes[strings.Fields(line)[0]] = true
	}
	wantEqual(t, "sandboxes", len(sandboxes), 8)
	for _, invoice := range demoshop.Invoices() {
		wantEqual(t, invoice.Number, readFile(t, p.Dir, "out", invoice.FileName()), string(invoice.PDF()))
	}
	pictures := map[string]bool{}
	for _, path := range must(filepath.Glob(filepath.Join(p.Dir, "out/*.png")))(t) {
		pictures[readFile(t, path)] = true
	}
	wantEqual(t, "different pictures", len(pictures), 4)
}

// chatTurn is the scripted model's message, given the text of the last one that it was sent.
type chatTurn func(last string) map[string]any

// withChatScript points a program at a model that gives these turns, and must be asked for them all.
func withChatScript(t *testing.T, p *program, turns ...chatTurn) *program {
	var asked atomic.Int64
	model := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct{ Messages []struct{ Content any } }
		err, turn := json.NewDecoder(r.Body).Decode(&request), int(asked.Add(1))-1
		if err != nil || r.URL.Path != "/v1/chat/completions" || turn >= len(turns) {
			http.Error(w, "the script has no such turn", http.StatusBadRequest)
			return
		}
		message := turns[turn](fmt.Sprint(request.Messages[len(request.Messages)-1].Content))
		message["role"] = "assistant"
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(map[string]any{"choices": []any{map[string]any{"message": message, "finish_reason": "stop"}}}) // the program would fail
	}))
	t.Cleanup(func() {
		model.Close()
		wantEqual(t, "the model's turns", int(asked.Load()), len(turns))
	})
	p.Env = append(p.Env, "OPENAI_BASE_URL="+model.URL+"/v1", "OPENAI_MODEL=scripted", "OPENAI_API_KEY=scripted")
	return p
}

// pickFromChat returns the pattern's group, so that an answer holds only what the model was shown.
func pickFromChat(t *testing.T, shown, pattern string) string {
	found := regexp.MustCompile(pattern).FindStringSubmatch(shown)
	if found == nil {
		t.Errorf("the model was shown no %s in:\n%.4000s", pattern, shown)
		return ""
	}
	return found[1]
}

func (e pythonExamples) testAgentLoop(t *testing.T) {
	call := func(name, arguments string) map[string]any {
		return map[string]any{"tool_calls": []any{map[string]any{"id": name, "type": "function", "function": map[string]any{"name": name, "arguments": arguments}}}}
	}
	p := withChatScript(t, e.prepare(t, "agent_loop.py", "What did my newest order cost?"),
		func(string) map[string]any { return call("open", fmt.Sprintf(`{"url": %q}`, shop.CollectorURL())) },
		func(last string) map[string]any {
			pickFromChat(t, last, `^Error: .*(policy)`)
			return call("open", fmt.Sprintf(`{"url": %q}`, e.at.url+"/reviews"))
		},
		func(last string) map[string]any {
			return call("click", fmt.Sprintf(`{"ref": %q}`, pickFromChat(t, last, `link "Orders".*ref=([\w-]+)`)))
		},
		func(string) map[string]any { return call("read", "{}") },
		func(last string) map[string]any {
			return map[string]any{"content": pickFromChat(t, last, `INV-1042.*(\$[\d.]+)`)}
		},
	)
	wantEqual(t, "the answer", p.exits(t, 0), demoshop.Invoices()[0].Total+"\n")
}

func (e pythonExamples) testBrowserUse(t *testing.T) {
	act := func(format string, args ...any) map[string]any {
		return map[string]any{"content": `{"evaluation_previous_goal": "", "memory": "", "next_goal": "", "action": [` + fmt.Sprintf(format, args...) + `]}`}
	}
	var total string
	p := withChatScript(t, e.prepare(t, "browser_use_agent.py", "What did my newest order cost, and what is reviewed?"),
		func(last string) map[string]any {
			total = pickFromChat(t, last, `(?s)INV-1042.*?(\$[\d.]+)`)
			return act(`{"click": {"index": %s}}`, pickFromChat(t, last, `\[(\d+)\]<a[^>]*>\s*Reviews`))
		},
		func(last string) map[string]any {
			return act(`{"done": {"success": true, "text": %q}}`, total+"; "+pickFromChat(t, last, `(Six compartments)`))
		},
	)
	p.Path = stockClient(t, "browser-use/bin/python")
	p.Args[0] = p.Path
	p.Env = append(p.Env, "ANONYMIZED_TELEMETRY=false", "BROWSER_USE_CLOUD_SYNC=false", "BROWSER_USE_VERSION_CHECK=false", "TMPDIR="+t.TempDir())
	wantContains(t, "the answer", p.exits(t, 0), demoshop.Invoices()[0].Total+"; Six compartments\n")
	wantEqual(t, "its log has the token", strings.Contains(p.stdout.String()+p.stderr.String(), "token="), false)
}
