package host_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	_ "cubby/e2e/fixture/seeded"
	"cubby/internal/core"
	"cubby/internal/host"
	"cubby/internal/host/hosttest"
	"cubby/internal/machine/fake"
)

// model predicts a persistent sandbox's status and the text of its one file, from the rules in the manual.
type model struct {
	rig *rig
	id  string
	// status is the shown status. A paused sandbox may have lost its machine.
	status     core.Status
	hasMachine bool
	// text is what the file has now, and saved what it has in the newest save point, or else in the baseline.
	text, saved string
	// snapshots has the file's text in each manual snapshot, oldest first.
	snapshots []string
	writes    int
	// crashes counts the crashes since the sandbox's supervisor began.
	crashes int
}

// expect checks that a call was refused as a conflict unless it was allowed, and returns allowed.
func (m *model) expect(err error, allowed bool) bool {
	m.rig.T.Helper()
	if allowed {
		m.rig.Check(err)
	} else {
		m.rig.ExpectCode(err, core.CodeConflict)
	}
	return allowed
}

func (m *model) runs() { m.status, m.hasMachine = core.Running, true }

func (m *model) write(*rapid.T) {
	if m.expect(wake(m.rig, m.id), m.status != core.Paused) {
		m.runs()
		m.rig.ExpectFile(m.id, "note", m.text)
		m.writes++
		m.text = fmt.Sprint("write ", m.writes)
		m.rig.WriteFile(m.id, "note", m.text)
	}
}

func (m *model) pause(*rapid.T) {
	if m.expect(pause(m.rig, m.id), m.status == core.Running) {
		m.status = core.Paused
	}
}

func (m *model) resume(*rapid.T) {
	if m.expect(resume(m.rig, m.id), m.status == core.Paused) {
		m.runs()
	}
}

func (m *model) hibernate(*rapid.T) {
	m.rig.Check(hibernate(m.rig, m.id))
	m.status, m.hasMachine, m.saved = core.Hibernated, false, m.text
}

func (m *model) failToHibernate(t *rapid.T) {
	if !m.hasMachine {
		t.Skip("there is no machine to capture")
	}
	m.rig.Driver.FailOnce(fake.Capture, errInjected)
	expectError(m.rig, hibernate(m.rig, m.id), errInjected)
}

func (m *model) snapshot(t *rapid.T) {
	if !m.hasMachine {
		t.Skip("whether the sandbox must be woken depends on how it lost its machine")
	}
	takeSnapshot(m.rig, m.id, fmt.Sprint("snapshot-", len(m.snapshots)))
	m.snapshots = append(m.snapshots, m.text)
}

func (m *model) reset(t *rapid.T) {
	var target host.ResetTarget
	m.text = ""
	if index := rapid.IntRange(-1, len(m.snapshots)-1).Draw(t, "snapshot"); index >= 0 {
		target.Snapshot, m.text = fmt.Sprint("snapshot-", index), m.snapshots[index]
	}
	m.rig.Check(reset(m.rig, m.id, target))
	m.saved = m.text
	m.runs()
}

func (m *model) loseMachine() {
	m.text = m.saved
	m.hasMachine = m.status == core.Running
}

func (m *model) crash(t *rapid.T) {
	if !m.hasMachine {
		t.Skip("there is no machine to crash")
	}
	crash(m.rig, m.id)
	m.crashes++
	if m.crashes == 5 && m.status == core.Running {
		m.status = core.Hibernated
	}
	m.loseMachine()
}

func (m *model) restart(t *rapid.T) {
	if rapid.Bool().Draw(t, "killed") {
		m.rig.Kill()
	} else {
		m.rig.Stop()
		m.saved = m.text
	}
	if rapid.Bool().Draw(t, "power cut") {
		m.rig.Driver.PowerOff()
		m.loseMachine()
	}
	m.crashes = 0
	m.rig.Start()
}

func (m *model) check(*rapid.T) {
	r := m.rig
	r.Sleep(moment)
	expectEqual(r, "the shown status", r.Record(m.id).ShownStatus(), m.status)
	machines := 0
	if m.hasMachine {
		machines = 1
		r.ExpectStatus(m.id, m.status)
		expectEqual(r, "the file", string(r.Machine(m.id).Guest().Files["/workspace/note"]), m.text)
	} else {
		m.crashes = 0
	}
	expectEqual(r, "machines", len(r.Driver.Machines()), machines)
	expectEqual(r, "claims", r.Ledger.Totals().Machines, machines)
	expectEqual(r, "supervisors", r.Host.Sandboxes.Count(), machines)
}

func TestTheLifecycleMatchesAModel(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			r := hosttest.New(t, hosttest.Options{})
			m := &model{rig: r, id: r.Create(autosaving(time.Hour))}
			m.runs()
			t.Repeat(map[string]func(*rapid.T){
				"write": m.write, "pause": m.pause, "resume": m.resume, "hibernate": m.hibernate,
				"fail to hibernate": m.failToHibernate, "snapshot": m.snapshot, "reset": m.reset,
				"crash": m.crash, "restart": m.restart, "": m.check,
			})
			r.Check(remove(r, m.id))
			for index := range m.snapshots {
				r.Check(r.Host.Snapshots.Delete(t.Context(), tenant, fmt.Sprint("snapshot-", index)))
			}
			expectNothingLeft(r)
		})
	})
}

// concurrentCalls are made at random, and each may fail. None may hang, race, or change the phase illegally.
var concurrentCalls = map[string]func(r *rig, id string) error{
	"pause": pause, "resume": resume, "hibernate": hibernate, "delete": remove,
	"command": func(r *rig, id string) error {
		// A command that a pause overtakes waits until the sandbox is resumed, which may be never.
		ctx, cancel := context.WithTimeoutCause(r.T.Context(), 3*time.Second, core.Errorf(core.CodeConflict, "the caller left"))
		defer cancel()
		return runCommandUntil(ctx, r, id, "true")
	},
	"reset": func(r *rig, id string) error { return reset(r, id, host.ResetTarget{}) },
	"fork": func(r *rig, id string) error {
		forks, err := r.Host.Fork(r.T.Context(), id, host.Spec{Tenant: tenant}, 1, false)
		if err != nil {
			return err
		}
		return remove(r, forks.Children[0].ID)
	},
	"crash": func(r *rig, id string) error {
		if m := r.Driver.Machine(id); m != nil {
			m.Crash()
		}
		return nil
	},
	"fail a step": func(r *rig, _ string) error {
		for _, step := range []fake.Step{fake.Restore, fake.Resume, fake.Capture} {
			r.Driver.FailOnce(step, core.Errorf(core.CodeHostBusy, "an injected failure"))
		}
		return nil
	},
}

func TestConcurrentCallsLeaveNothingBehind(t *testing.T) {
	t.Parallel()
	names := rapid.SampledFrom(slices.Sorted(maps.Keys(concurrentCalls)))
	rapid.Check(t, func(t *rapid.T) {
		callers := rapid.SliceOfN(rapid.SliceOfN(names, 2, 5), 3, 3).Draw(t, "callers")
		rapid.SyncTest(t, func(t *rapid.T) {
			r := hosttest.New(t, hosttest.Options{})
			id := r.Create(autosaving(time.Hour))
			var running sync.WaitGroup
			for _, calls := range callers {
				running.Go(func() {
					for _, name := range calls {
						if err := concurrentCalls[name](r, id); err != nil && core.CodeOf(err) == core.CodeInternal {
							t.Errorf("%s failed with an error that is not meant for users: %v", name, err)
						}
					}
				})
			}
			running.Wait()
			if err := remove(r, id); core.CodeOf(err) != core.CodeNotFound {
				r.Check(err)
			}
			r.Host.Collect()
			expectNothingLeft(r)
		})
	})
}
