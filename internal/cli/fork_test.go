package cli

import (
	"context"
	"io"
	"net/http"
	"testing"

	"cubby/client"
	"cubby/internal/cli/clierr"
	"cubby/internal/cli/fakeapi"
	"cubby/internal/cli/stdio"
)

const (
	forkRoute     = "POST " + fakeapi.Sandbox + "/fork"
	forkTreeRoute = forkRoute + "-tree"
)

var twoForks = []client.Sandbox{{ID: "f1"}, {ID: "f2"}}

func TestForkInheritsAllThatIsNotGiven(t *testing.T) {
	h := newCLIHarness(t)
	h.On(forkRoute, fakeapi.Reply(client.Fork{SnapshotID: "s1", Children: []string{"f1"}, Sandbox: twoForks[0]}))
	h.expectOutput(0, "sandbox fork sb1", "f1\n")
	h.expectBody(forkRoute, "{}")

	h.expectOutput(0, "sandbox fork sb1 --ttl 1 --max-lifetime 2 --persistent --reason r --hibernate-after 3 --autosave 4 "+
		"--allow a --env A=1 --metadata k=v", "f1\n")
	h.expectBody(forkRoute, `{"ttl_seconds":1,"max_lifetime_seconds":2,"persistent":true,"reason":"r","hibernate_after_seconds":3,`+
		`"autosave_seconds":4,"network":{"allow":["a"]},"env":{"A":"1"},"metadata":{"k":"v"}}`)

	stdout, _ := h.cubby(0, "sandbox", "fork", "sb1", "--json", "--quiet", "--deny", "ads.example")
	h.expect(stdout, `"snapshot_id": "s1"`)
	h.expectBody(forkRoute, `{"network":{"deny":["ads.example"]}}`)
}

func TestForkPrintsStartedForksAndFailsIfAnyFailed(t *testing.T) {
	h := newCLIHarness(t)
	h.On(forkTreeRoute, fakeapi.Reply(client.ForkTree{Children: twoForks, Errors: []client.ForkError{{Index: 2, Message: "no\x1b[2J room"}}}))
	h.expect(h.expectOutput(int(clierr.ExitFailure), "sandbox fork sb1 --count 3", "f1\nf2\n"), "fork 2 did not start: no room\n")
	h.expectBody(forkTreeRoute, `{"count":3}`)
	stdout, _ := h.cubby(int(clierr.ExitFailure), "sandbox", "fork", "sb1", "--count", "3", "--json")
	h.expect(stdout, `"id": "f2"`, `"index": 2`)
}

func TestSnapshotForkMakesOneByDefault(t *testing.T) {
	const route = "POST /v1/snapshots/cart/fork-tree"
	h := newCLIHarness(t)
	h.On(route, fakeapi.Reply(client.ForkTree{Children: twoForks[:1]}))
	h.expectOutput(0, "snapshot fork cart", "f1\n")
	h.expectBody(route, `{"count":1}`)
	h.expectOutput(0, "snapshot fork cart --count 5 --offline", "f1\n")
	h.expectBody(route, `{"count":5,"network":{"allow":[]}}`)
}

func TestForksAreDestroyedIfTheirIDsCannotBePrinted(t *testing.T) {
	for _, interrupted := range []bool{true, false} {
		h := newCLIHarness(t)
		ctx, interrupt := context.WithCancel(t.Context())
		defer interrupt()
		h.On(forkTreeRoute, func(w http.ResponseWriter, r *http.Request) {
			if interrupted {
				interrupt()
			}
			fakeapi.Reply(client.ForkTree{Children: twoForks})(w, r)
		})
		cubby := &app{Streams: &stdio.Streams{Stdout: io.Discard, Stderr: io.Discard}}
		if !interrupted {
			reader, writer := io.Pipe()
			h.Must(reader.Close())
			cubby.Stdout = writer
		}
		if cubby.execute(ctx, []string{"sandbox", "fork", "sb1", "--count", "2"}) == 0 {
			t.Errorf("interrupted %v: reported success", interrupted)
		}
		h.expectRequest("DELETE /v1/sandboxes/f1")
		h.expectRequest("DELETE /v1/sandboxes/f2")
		if _, destroyed := h.Received(destroyRoute); destroyed {
			t.Error("destroyed the parent")
		}
	}
}

func TestPromoteFailsIfASiblingIsLeft(t *testing.T) {
	h := newCLIHarness(t)
	h.On("POST "+fakeapi.Sandbox+"/promote", fakeapi.Reply(client.Promotion{Deleted: []string{"f1"}, Failures: map[string]string{"f2": "stuck"}}))
	h.expect(h.expectOutput(int(clierr.ExitFailure), "sandbox promote sb1", ""), "destroyed the sibling f1", "f2: stuck")
}
