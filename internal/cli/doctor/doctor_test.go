package doctor

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"cubby/client"
)

// examine runs the doctor against a server whose two sandboxes print these outputs.
func examine(t *testing.T, host client.Host, outputs ...string) []Finding {
	t.Helper()
	var created, deleted atomic.Int32
	mux := http.NewServeMux()
	answer := func(pattern string, reply func() any) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, _ *http.Request) {
			if err := json.NewEncoder(w).Encode(reply()); err != nil {
				t.Error(err)
			}
		})
	}
	answer("GET /v1/host", func() any { return host })
	answer("POST /v1/sandboxes", func() any { return client.Sandbox{ID: fmt.Sprint("sb-", created.Add(1))} })
	answer("POST /v1/sandboxes/{id}/exec", func() any {
		return client.ExecResult{Stdout: base64.StdEncoding.EncodeToString([]byte(outputs[created.Load()-1]))}
	})
	answer("POST /v1/sandboxes/{id}/wake", func() any { return client.Sandbox{} })
	if host.Isolation == "kvm" {
		answer("POST /v1/sandboxes/{id}/hibernate", func() any { return client.Sandbox{} })
	}
	answer("DELETE /v1/sandboxes/{id}", func() any { return deleted.Add(1) })
	server := httptest.NewServer(mux)
	defer server.Close()
	c, err := client.New(server.URL, "key")
	if err != nil {
		t.Fatal(err)
	}
	findings := Examine(t.Context(), c, "base")
	if created.Load() != deleted.Load() {
		t.Errorf("of %d sandboxes, %d were deleted", created.Load(), deleted.Load())
	}
	return findings
}

func TestFindingsFollowFromWhatWasSeen(t *testing.T) {
	good := client.Host{Isolation: "kvm", Storage: &client.Storage{Durable: true}}
	weak := client.Host{Isolation: "emulated", IsolationNote: "there is no /dev/kvm; turn it on", Storage: &client.Storage{}}
	between := client.Host{Isolation: "gvisor", IsolationNote: weak.IsolationNote, Storage: good.Storage}
	for _, test := range []struct {
		host         client.Host
		second, want string
	}{
		{good, "6.1 two clean", "boundary=yes own_kernel=yes kvm=yes vm_per_task=yes save_schedule=yes durable_disk=yes"},
		{between, "4.4 two clean", "boundary=yes own_kernel=yes kvm=no vm_per_task=no save_schedule=no durable_disk=yes"},
		{weak, "6.1 two clean", "boundary=no own_kernel=yes kvm=no vm_per_task=yes save_schedule=no durable_disk=no"},
		{client.Host{Isolation: "kvm"}, "6.1 one marked", "boundary=yes own_kernel=no! kvm=yes vm_per_task=no! save_schedule=yes durable_disk=unknown"},
		{good, "sh: not found", "sandbox=no!"},
		{good, "", "sandbox=no!"},
	} {
		findings := examine(t, test.host, "6.1 one marked", test.second)
		var got []string
		for _, finding := range findings {
			if finding.Name != "firecracker" {
				got = append(got, finding.Name+"="+string(finding.Answer)+map[bool]string{true: "!"}[finding.Blocking])
			}
			if finding.Answer != Yes && !finding.Blocking && finding.Remedy == "" {
				t.Errorf("%+v has no remedy", finding)
			}
		}
		if strings.Join(got, " ") != test.want || Blocked(findings) != strings.Contains(test.want, "!") {
			t.Errorf("%q gives %v", test.second, got)
		}
	}
}

func TestMissingProgramsBlockAndSayWhatToInstall(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	t.Setenv("CUBBY_FIRECRACKER", "")
	t.Setenv("CUBBY_QEMU", "")
	t.Setenv("CUBBY_RUNSC", "")
	t.Setenv("CUBBY_CACHE_DIR", t.TempDir())
	finding := Programs(t.Context())
	if !finding.Blocking || !strings.Contains(finding.Detail, "install qemu-system-x86") || !strings.Contains(finding.Detail, "cubby-agent") {
		t.Errorf("got %+v", finding)
	}
}
