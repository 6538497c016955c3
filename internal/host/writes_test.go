package host_test

import (
	"fmt"
	"testing"

	"cubby/internal/core"
	"cubby/internal/host"
)

func TestNoSnapshotOrResetShedsWriteRules(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		defaultsOf := func(id string) (defaults []core.WriteAction) {
			for _, writes := range r.Record(id).Writes.Heritable() {
				defaults = append(defaults, writes.Default)
			}
			return defaults
		}
		parent := r.Create(host.Spec{Writes: core.Writes{Default: core.AskWrite}})
		r.Check(r.Host.Network.Remember(t.Context(), r.Record(parent).Tenant, parent, core.AllowWrite, core.WriteRule{URL: "/cart"}))
		takeSnapshot(r, parent, "ruled")
		child := r.Create(host.Spec{FromSnapshot: "ruled", Writes: core.Writes{Default: core.AllowWrite}})
		expectEqual(r, "the child's rules", fmt.Sprint(defaultsOf(child)), "[ask allow]")
		expectEqual(r, "what the child remembers", len(r.Record(child).Writes.Remembered.Allow), 0)
		r.Check(reset(r, child, host.ResetTarget{Template: r.Record(child).Template}))
		expectEqual(r, "the child's rules after a reset", fmt.Sprint(defaultsOf(child)), "[ask allow]")

		free := r.Create(host.Spec{})
		r.Check(reset(r, free, host.ResetTarget{Snapshot: "ruled"}))
		r.Check(reset(r, free, host.ResetTarget{Snapshot: "ruled"}))
		expectEqual(r, "the rules after resets to the snapshot", fmt.Sprint(defaultsOf(free)), "[ask]")
		r.ExpectCode(r.Host.Validate(host.Spec{Writes: core.Writes{None: true}}), core.CodeInvalid)
	})
}
