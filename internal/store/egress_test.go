package store

import (
	"errors"
	"reflect"
	"testing"
	"time"

	"cubby/internal/sandbox"
)

func TestAKeepersStaleRecordUndoesNoPolicy(t *testing.T) {
	s, _ := open(t)
	stale := running(t, s, sandbox.Sandbox{ID: "sb", Secrets: []string{"KEY"}})
	network, proxy := sandbox.Network{Allow: []string{}, ReportOnly: true, MaxKBPerSecond: 1}, sandbox.Proxy{Server: "http://p:1", SealedLogin: []byte{255}}
	replace := func(sandbox.Network) (sandbox.Network, error) { return network, nil }
	must(s.EditNetwork(t.Context(), "sb", replace, sandbox.Event{}))
	check(t, s.SetProxy(t.Context(), "sb", proxy, sandbox.Event{}))
	check(t, errors.Join(s.EditTenantNetwork(t.Context(), "a", replace), s.PutTenant(t.Context(), sandbox.Tenant{Name: "a"})))
	check(t, s.Apply(t.Context(), Change{From: stale.Status, Sandbox: stale}))
	got := must(s.Sandbox(t.Context(), "a", "sb"))
	if !reflect.DeepEqual([]any{got.Network, got.Proxy, got.Secrets, must(s.Tenant(t.Context(), "a")).Network}, []any{network, proxy, stale.Secrets, network}) {
		t.Errorf("got %+v", got)
	}
	end(t, s, stale, sandbox.Deleted)
	if _, err := s.EditNetwork(t.Context(), "sb", replace, sandbox.Event{}); !errors.Is(err, ErrNotFound) || must(s.Sandbox(t.Context(), "a", "sb")).Proxy.SealedLogin != nil {
		t.Errorf("after its end: %v", err)
	}
}

func TestAnEgressLogLastsAsLongAsItsSandboxsEvents(t *testing.T) {
	s, _ := open(t)
	record := running(t, s, sandbox.Sandbox{ID: "sb"})
	entry := sandbox.Egress{Number: 1, Time: time.UnixMilli(5).UTC(), Host: "a.example", Port: 443, Allowed: true, Reason: "r"}
	check(t, s.SaveEgress(t.Context(), "sb", []sandbox.Egress{{}, entry}, nil))
	entry.BytesIn, entry.BytesOut = 2, 3
	check(t, s.SaveEgress(t.Context(), "sb", []sandbox.Egress{entry}, []int64{0}))
	end(t, s, record, sandbox.Deleted)
	if got := must(s.Egress(t.Context(), "sb")); !reflect.DeepEqual(got, []sandbox.Egress{entry}) {
		t.Errorf("got %+v", got)
	}
	check(t, s.ForgetSandboxes(t.Context(), time.Now().Add(time.Hour)))
	if got := must(s.Egress(t.Context(), "sb")); len(got) != 0 {
		t.Errorf("%+v is left", got)
	}
}
