package store

import (
	"errors"
	"reflect"
	"testing"
	"time"

	"cubby/internal/core"
)

func TestASupervisorsStaleRecordUndoesNoPolicy(t *testing.T) {
	s, _ := open(t)
	stale := running(t, s, core.Sandbox{ID: "sb", Secrets: []string{"KEY"}})
	network, proxy := core.Network{Allow: []string{}, ReportOnly: true, MaxKBPerSecond: 1}, core.Proxy{Server: "http://p:1", SealedLogin: []byte{255}}
	replace := func(core.Network) (core.Network, error) { return network, nil }
	must(s.Sandboxes.EditNetwork(t.Context(), "sb", replace, core.Event{}))
	check(t, s.Sandboxes.SetProxy(t.Context(), "sb", proxy, core.Event{}))
	check(t, errors.Join(s.Tenants.EditNetwork(t.Context(), "a", replace), s.Tenants.Put(t.Context(), core.Tenant{Name: "a"})))
	check(t, s.Sandboxes.Apply(t.Context(), Change{From: stale.Status, Sandbox: stale}))
	got := must(s.Sandboxes.Get(t.Context(), "a", "sb"))
	if !reflect.DeepEqual([]any{got.Network, got.Proxy, got.Secrets, must(s.Tenants.Get(t.Context(), "a")).Network}, []any{network, proxy, stale.Secrets, network}) {
		t.Errorf("got %+v", got)
	}
	end(t, s, stale, core.Deleted)
	if _, err := s.Sandboxes.EditNetwork(t.Context(), "sb", replace, core.Event{}); !errors.Is(err, ErrNotFound) || must(s.Sandboxes.Get(t.Context(), "a", "sb")).Proxy.SealedLogin != nil {
		t.Errorf("after its end: %v", err)
	}
}

func TestAnEgressLogLastsAsLongAsItsSandboxsEvents(t *testing.T) {
	s, _ := open(t)
	record := running(t, s, core.Sandbox{ID: "sb"})
	entry := core.Egress{Number: 1, Time: time.UnixMilli(5).UTC(), Host: "a.example", Port: 443, Allowed: true, Reason: "r"}
	check(t, s.Egress.Save(t.Context(), "sb", []core.Egress{{}, entry}, nil))
	entry.BytesIn, entry.BytesOut = 2, 3
	check(t, s.Egress.Save(t.Context(), "sb", []core.Egress{entry}, []int64{0}))
	end(t, s, record, core.Deleted)
	if got := must(s.Egress.List(t.Context(), "sb")); !reflect.DeepEqual(got, []core.Egress{entry}) {
		t.Errorf("got %+v", got)
	}
	check(t, s.Sandboxes.Forget(t.Context(), time.Now().Add(time.Hour)))
	if got := must(s.Egress.List(t.Context(), "sb")); len(got) != 0 {
		t.Errorf("%+v is left", got)
	}
}
