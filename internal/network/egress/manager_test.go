package egress

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"cubby/internal/core"
	"cubby/internal/core/standalone"
	"cubby/internal/network/gateway"
	"cubby/internal/storage/store"
	"cubby/internal/sys/seal"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func keyOf(letter string) seal.Key { return must(seal.Parse([]byte(strings.Repeat(letter, 32)))) }

// newManager has the tenants a and b.
func newManager(t *testing.T) *Manager {
	records := must(store.Open(t.Context(), filepath.Join(t.TempDir(), "db")))
	t.Cleanup(func() { check(t, records.Close()) })
	check(t, errors.Join(records.Tenants.Put(t.Context(), core.Tenant{Name: "a"}), records.Tenants.Put(t.Context(), core.Tenant{Name: "b"})))
	return &Manager{Store: records, Key: keyOf("k"), Fleet: standalone.Fleet{}, Logger: slog.New(slog.DiscardHandler)}
}

func TestSecretsAsPeopleGiveThem(t *testing.T) {
	w := newManager(t)
	must(w.PutSecret(t.Context(), "a", "KEY", SecretRequest{Value: " first \r\n", Hosts: []string{"https://API.Example./v1", "a.example, *.b.example:8443"}, Headers: []string{"x-api-key, authorization"}}))
	describe := func() string {
		secret := must(w.openSecret(t.Context(), "a", "KEY"))
		return fmt.Sprintf("%q %s %s", secret.Value, secret.Hosts(), secret.Headers)
	}
	const first = `"first" [api.example a.example *.b.example:8443] [X-Api-Key Authorization]`
	for cause, bad := range map[string]SecretRequest{
		"empty": {Value: " \n"}, "line break": {Value: "hunter2\r\nHost: b"}, "limit is": {Value: strings.Repeat("hunter2", 3000)},
		"needs the hosts": {Value: "hunter2", Hosts: []string{}}, `"*.com"`: {Value: "hunter2", Hosts: []string{"*.com"}},
		"names of headers": {Value: "x", Headers: []string{"Authorization: Bearer hunter2"}},
	} {
		if _, err := w.PutSecret(t.Context(), "a", "KEY", bad); err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "hunter2") || describe() != first {
			t.Errorf("%s: got %v, and %s", cause, err, describe())
		}
	}
	must(w.PutSecret(t.Context(), "a", "KEY", SecretRequest{Value: "second"}))
	if got := describe(); got != strings.Replace(first, "first", "second", 1) {
		t.Errorf("rotated: %s", got)
	}
	must(w.PutSecret(t.Context(), "a", "KEY", SecretRequest{Value: "third", Hosts: []string{"c.example"}, Headers: []string{}}))
	if got := describe(); got != `"third" [c.example] []` {
		t.Errorf("bound anew: %s", got)
	}
}

func TestASecretOpensOnlyAsItselfAndWithItsKey(t *testing.T) {
	w := newManager(t)
	stored := must(w.PutSecret(t.Context(), "a", "KEY", SecretRequest{Value: "value", Hosts: []string{"a.example"}}))
	stored.Tenant = "b"
	check(t, w.Store.Secrets.Put(t.Context(), stored))
	rekeyed := &Manager{Store: w.Store, Key: keyOf("l"), Fleet: standalone.Fleet{}}
	for _, err := range []error{w.RequireSecrets(t.Context(), "b", []string{"KEY"}), rekeyed.RequireSecrets(t.Context(), "a", []string{"KEY"})} {
		if err == nil || !strings.Contains(err.Error(), "store it again") {
			t.Errorf("got %v", err)
		}
	}
	standIns := []string{w.StandIn("a", "KEY"), w.StandIn("b", "KEY"), w.StandIn("a", "OTHER"), rekeyed.StandIn("a", "KEY")}
	// Processes in snapshots hold this very text.
	if standIns[0] != "cubby_standin_1d7daae7079fefa9ddcb8e99fd08638e" || len(slices.Compact(slices.Sorted(slices.Values(standIns)))) != 4 || !must(w.Store.HasSealedData(t.Context())) {
		t.Errorf("got %q", standIns)
	}
}

func TestEmulationGetsSecretsOnlyOnRequest(t *testing.T) {
	w := newManager(t)
	must(w.PutSecret(t.Context(), "a", "KEY", SecretRequest{Value: "value", Hosts: []string{"a.example"}}))
	for _, c := range []struct {
		isolation      core.Isolation
		asked, allowed bool
	}{{core.Emulated, false, false}, {core.Emulated, true, true}, {core.GVisor, false, true}} {
		w.SecretsOnEmulation = c.asked
		record := core.Sandbox{Tenant: "a", Isolation: c.isolation, Secrets: []string{"DELETED", "KEY"}}
		if given := must(w.secretsOf(t.Context(), record)); (w.MayHold(CredentialIn(record, nil), c.isolation) == nil) != c.allowed || (len(given) == 1) != c.allowed {
			t.Errorf("%+v: it has %d secrets", c, len(given))
		}
	}
}

func TestAProxysLoginIsSealedAndComesBackWhole(t *testing.T) {
	w := newManager(t)
	stored := must(w.SealProxy(t.Context(), "a", ProxyRequest{Server: "socks5://me:hunter%FF@proxy.example"}))
	if user, password := must(w.openProxy(stored)).Login(); user != "me" || password != "hunter\xff" || strings.Contains(fmt.Sprintf("%s", stored), "hunter") {
		t.Errorf("%s opens as %q and %q", stored, user, password)
	}
}

func TestAGuestThatStartsMissesNoChange(t *testing.T) {
	w := newManager(t)
	for round := range 20 {
		var watch *Watch
		var applied []string
		var racing sync.WaitGroup
		wanted := fmt.Sprintf("round%d.example", round)
		racing.Go(func() {
			watch = &Watch{Control: gateway.NewControl(gateway.NewLog(nil)), loadPolicy: func(ctx context.Context) (policy gateway.Policy, err error) {
				tenant, err := w.Store.Tenants.Get(ctx, "a")
				applied = tenant.Network.Allow
				return policy, err
			}}
			watch.Close = must(w.register(t.Context(), "a", watch))
		})
		check(t, w.SetTenantNetwork(t.Context(), "a", core.Network{Allow: []string{wanted}}))
		racing.Wait()
		if watch.Close(); !slices.Equal(applied, []string{wanted}) {
			t.Fatalf("the guest has %q, and the store %s", applied, wanted)
		}
	}
}
