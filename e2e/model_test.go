package e2e

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"cubby/client"
	"cubby/e2e/fixture"
	"cubby/internal/sys/fault"
)

var (
	modelSeed  = flag.Uint64("model.seed", 1, "seeds the lifecycle model's sequence")
	modelSteps = flag.Int("model.steps", 50, "how many steps that has, beside its crashes")
)

// modelledSandbox is a sandbox with three marks: its present mark, its newest save point's, and its origin's.
type modelledSandbox struct {
	box
	status             string
	now, saved, origin int
	// machineLost is set while the sandbox is paused and has no machine.
	machineLost bool
}

func (b *modelledSandbox) hasMachine() bool { return b.status != "hibernated" && !b.machineLost }

// model is what a server should have after any sequence of calls and crashes.
type model struct {
	t         *testing.T
	s         *server
	random    *rand.Rand
	boxes     []*modelledSandbox
	snapshots map[string]int
	marks     int
}

const maxModelled = 3

func TestRandomLifecyclesWithACrashAtEachStep(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	crashable := filepath.Join(home, "bin")
	check(t, fixture.BuildPrograms(crashable, "-tags", "faults"))
	s := &server{&fixture.Server{Programs: crashable, Home: home, Env: []string{fault.FileVariable + "=" + filepath.Join(home, "fault")}}}
	s.startForTest(t)
	m := &model{t: t, s: s, random: rand.New(rand.NewPCG(*modelSeed, 0)), snapshots: map[string]int{}}

	var plan []func(*modelledSandbox)
	calls := []func(*modelledSandbox){m.write, m.write, m.snapshot, m.fork, m.hibernate, m.pauseOrResume, m.reset, m.restore, m.delete, m.deleteSnapshot, m.killVMM, m.restart}
	for i := range *modelSteps {
		plan = append(plan, calls[i%len(calls)])
	}
	for _, step := range fault.Steps {
		for _, machinesDie := range []bool{false, true} {
			plan = append(plan, func(b *modelledSandbox) { m.crashAt(b, step, machinesDie) })
		}
	}
	m.random.Shuffle(len(plan), func(i, j int) { plan[i], plan[j] = plan[j], plan[i] })
	for number, step := range plan {
		if len(m.boxes) == 0 {
			m.add(create(t, s.Client, autosaving), 0)
		}
		step(m.boxes[m.random.IntN(len(m.boxes))])
		m.compare()
		if t.Failed() {
			t.Fatalf("at step %d of seed %d", number, *modelSeed)
		}
	}
	for len(m.boxes) > 0 {
		m.wake(m.boxes[0])
		m.delete(m.boxes[0])
	}
	for id := range m.snapshots {
		check(t, s.Client.VerifySnapshot(t.Context(), id))
		check(t, s.Client.DeleteSnapshot(t.Context(), id))
	}
	s.requireEmpty(t)
	s.requireNothingStored(t)
}

// compare checks what can be seen without waking anything.
func (m *model) compare() {
	m.t.Helper()
	awake := 0
	for _, b := range m.boxes {
		b.awaitStatus(b.status)
		if b.status == "running" {
			wantEqual(m.t, "the mark on disk and in memory", b.sh("echo $(cat mark || echo 0) $(cat /dev/shm/mark || echo 0)"), fmt.Sprint(b.now, b.now))
		}
		if b.hasMachine() {
			awake++
		}
	}
	wantEqual(m.t, "sandboxes", len(must(m.s.Client.ListSandboxes(m.t.Context()))(m.t)), len(m.boxes))
	machines, processes := 0, len(fixture.ProcessesIn(m.s.DataDir()))
	for _, b := range m.boxes {
		its := len(fixture.ProcessesIn(m.s.MachineDir(b.ID)))
		machines, processes = machines+min(its, 1), processes-its
	}
	wantEqual(m.t, "machines, and stray processes", fmt.Sprint(machines, processes), fmt.Sprint(awake, 0))
	manual := slices.DeleteFunc(must(m.s.Client.ListSnapshots(m.t.Context(), client.SnapshotFilter{}))(m.t), func(s client.Snapshot) bool { return s.Kind != "manual" })
	wantEqual(m.t, "snapshots", len(manual), len(m.snapshots))
}

func (m *model) add(b box, mark int) {
	if len(m.boxes) == maxModelled {
		m.delete(m.boxes[0])
	}
	m.boxes = append(m.boxes, &modelledSandbox{b, "running", mark, mark, mark, false})
}

func (m *model) wake(b *modelledSandbox) {
	if b.status == "paused" {
		check(m.t, b.c.Resume(m.t.Context(), b.ID))
	}
	must(b.c.Wake(m.t.Context(), b.ID))(m.t)
	b.status, b.machineLost = "running", false
	m.compare()
}

func (m *model) write(b *modelledSandbox) {
	m.wake(b)
	m.marks++
	b.sh(fmt.Sprintf("echo %d | tee mark > /dev/shm/mark", m.marks))
	b.now = m.marks
}

// makeCopyable resumes a paused sandbox that has lost its machine, and may have lost work with it.
func (m *model) makeCopyable(b *modelledSandbox) {
	if b.machineLost {
		m.wake(b)
	}
}

func (m *model) snapshot(b *modelledSandbox) {
	m.makeCopyable(b)
	m.snapshots[must(b.c.CreateSnapshot(m.t.Context(), b.ID, client.SnapshotRequest{}))(m.t).ID] = b.now
}

func (m *model) fork(b *modelledSandbox) {
	m.makeCopyable(b)
	m.add(b.fork(client.ForkRequest{AutosaveSeconds: hourly}), b.now)
}

func (m *model) hibernate(b *modelledSandbox) {
	b.hibernate()
	b.status, b.saved, b.machineLost = "hibernated", b.now, false
}

func (m *model) pauseOrResume(b *modelledSandbox) {
	switch err := b.c.Pause(m.t.Context(), b.ID); b.status {
	case "running":
		check(m.t, err)
		b.status = "paused"
	default:
		wantError(m.t, err, 409, client.CodeConflict)
		m.wake(b)
	}
}

// anySnapshot goes by mark, since ids differ from run to run.
func (m *model) anySnapshot() string {
	ids := slices.SortedFunc(maps.Keys(m.snapshots), func(a, b string) int { return m.snapshots[a] - m.snapshots[b] })
	return append(ids, "")[m.random.IntN(len(ids)+1)]
}

func (m *model) reset(b *modelledSandbox) {
	id := m.anySnapshot()
	b.reset(client.ResetRequest{Snapshot: id})
	b.machineLost = false
	b.status = "running"
	b.now = b.origin
	if id != "" {
		b.now = m.snapshots[id]
	}
	b.saved = b.now
}

func (m *model) restore(*modelledSandbox) {
	request := autosaving
	request.FromSnapshot = m.anySnapshot()
	m.add(create(m.t, m.s.Client, request), m.snapshots[request.FromSnapshot])
}

func (m *model) delete(b *modelledSandbox) {
	b.delete()
	m.boxes = slices.DeleteFunc(m.boxes, func(other *modelledSandbox) bool { return other == b })
}

func (m *model) deleteSnapshot(*modelledSandbox) {
	if id := m.anySnapshot(); id != "" {
		check(m.t, m.s.Client.DeleteSnapshot(m.t.Context(), id))
		delete(m.snapshots, id)
	}
}

func (m *model) killVMM(b *modelledSandbox) {
	if !b.hasMachine() {
		return
	}
	b.now = b.saved
	if b.status == "running" {
		m.s.crash(b.box)
		return
	}
	m.s.killMachines(m.t, b.ID)
	b.machineLost = true
	fixture.Eventually(m.t, "the server has noticed", func() bool { return errorOf(os.Stat(m.s.MachineDir(b.ID))) != nil })
}

func (m *model) restart(*modelledSandbox) {
	m.s.Stop(syscall.SIGTERM)
	for _, b := range m.boxes {
		b.saved = b.now
	}
	m.startAgain(m.random.IntN(2) == 0)
}

func (m *model) startAgain(machinesDie bool) {
	if machinesDie {
		m.s.killMachines(m.t, "")
		for _, b := range m.boxes {
			b.now, b.machineLost = b.saved, b.status == "paused"
		}
	}
	check(m.t, m.s.Start())
}

// untilCrash returns a context that ends soon after the server has removed its fault file, which it does as it dies.
// Without that, the client would retry its call for half a minute.
func untilCrash(parent context.Context, faultFile string) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(parent)
	go func() {
		defer cancel()
		for crashed := false; !crashed && ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
			crashed = errorOf(os.Stat(faultFile)) != nil
		}
	}()
	return ctx, cancel
}

// crashAt has the server kill itself at a step of a call that gets there.
func (m *model) crashAt(b *modelledSandbox, step fault.Step, machinesDie bool) {
	m.t.Log("crashing at", step, "and losing the machines:", machinesDie)
	recorded := step == fault.Recorded || step == fault.Released
	m.write(b)
	if step == fault.Started {
		m.hibernate(b)
	}
	path := filepath.Join(m.s.Home, "fault")
	check(m.t, os.WriteFile(path, []byte(step), 0o600))
	ctx, cancel := untilCrash(m.t.Context(), path)
	defer cancel()
	snapshotting := step == fault.Resumed || (step != fault.Released && step != fault.Started && m.random.IntN(2) == 0)
	name := fmt.Sprint("crashed-", m.marks)
	var err error
	switch {
	case step == fault.Started:
		_, err = b.c.Wake(ctx, b.ID)
		b.status = "running" // it may have acted, so it is recovered
	case snapshotting:
		_, err = b.c.CreateSnapshot(ctx, b.ID, client.SnapshotRequest{Name: name})
	default:
		_, err = b.c.Hibernate(ctx, b.ID, client.HibernateRequest{})
		if recorded {
			b.status, b.saved = "hibernated", b.now
		}
	}
	if _, statErr := os.Stat(path); err == nil || statErr == nil {
		m.t.Fatalf("the server did not crash at %s: %v", step, err)
	}
	if snapshotting && recorded {
		m.snapshots[name] = b.now
	}
	m.s.Stop(syscall.SIGKILL)
	m.startAgain(machinesDie)
}
