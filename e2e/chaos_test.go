package e2e

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"cubby/client"
	"cubby/e2e/fixture"
)

var (
	chaosSeed   = flag.Uint64("chaos.seed", 1, "seeds the faults and the clients' calls; how they interleave is up to the host")
	chaosFaults = flag.Int("chaos.faults", 10, "how many faults the clients work through")
)

// chaos is a server on a disk of its own, whose tenants work while faults are injected.
type chaos struct {
	t      *testing.T
	s      *server
	random *rand.Rand
	users  []*user
	// page is what the browsers have open, and evaluator the script that reaches it.
	page, evaluator string
	// marks numbers the marks of all users, so that no mark is valid in another user's sandbox. successes counts
	// the calls that succeeded.
	marks, successes atomic.Int64
	// owners has the user of each id that was ever acknowledged.
	owners sync.Map

	mu    sync.Mutex
	tally map[string]int
}

func (c *chaos) count(what string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tally[what]++
}

func TestChaosLosesNothing(t *testing.T) {
	home := t.TempDir()
	data, _ := mountOwnDisk(t, home, "16G")
	c := &chaos{
		t: t, random: rand.New(rand.NewPCG(*chaosSeed, 0)), tally: map[string]int{}, page: newSite("marks.example", blank).url, evaluator: readFile(t, "testdata", "cdp.py"),
		s: startServer(t, home, "--pool", "1", "--prepare", "base,browser", "--allow-private", "127.0.0.1/32", "--trust-ca", shop.CAPath(),
			"--disk-reserve-mb", "200", "--queue-seconds", "1", "--log-level", "warn"),
	}
	check(t, c.s.Prepare(t.Context(), "base"))
	check(t, c.s.Prepare(t.Context(), "browser"))
	isPoolFull := func() bool { return c.s.metric(t, "cubby_pooled_sandboxes") == 2 }
	fixture.Eventually(t, "the pool is stocked", isPoolFull)
	before := c.s.openResources(t)

	for i, name := range []string{"a", "b", "c"} {
		c.users = append(c.users, newUser(c, name, uint64(i+1)))
		// If left to chance, a short run might have no volume, browser or snapshot for a fault to hit.
		c.users[i].setUp(i == 0)
	}
	c.workThroughFaults()
	for _, u := range c.users {
		u.verifyAndDeleteAll()
	}
	for _, what := range slices.Sorted(maps.Keys(c.tally)) {
		t.Logf("%6d  %s", c.tally[what], what)
	}
	fixture.Eventually(t, "the pool is as it was", isPoolFull)
	c.s.requireEmpty(t)
	fixture.Eventually(t, "no snapshot or volume is left", func() bool { return c.s.count(t, "snapshots")+c.s.count(t, "volumes") == 0 })
	c.s.requireNoLeaks(t, before)
	c.s.Stop(syscall.SIGTERM)
	wantEqual(t, "processes and machines after a stop", len(fixture.ProcessesIn(data))+len(c.s.machines()), 0)
	// This fails while any process, mount or loop device holds a file of the disk.
	fixture.Eventually(t, "nothing holds the disk", func() bool { return syscall.Mount("", data, "", syscall.MS_REMOUNT|syscall.MS_RDONLY, "") == nil })
}

// chaosFault is one kind of fault. Its cause function reports whether it found a target.
type chaosFault struct {
	name  string
	cause func() bool
}

func (c *chaos) workThroughFaults() {
	var working sync.WaitGroup
	var over atomic.Bool
	defer working.Wait()
	defer over.Store(true)
	for _, u := range c.users {
		working.Go(func() {
			for !over.Load() && !c.t.Failed() {
				u.step()
			}
		})
	}
	faults := []chaosFault{
		{"a VMM is killed", c.killMachine}, {"the disk fills", c.fillDisk}, {"a layer is damaged", c.damageLayer}, {"calls race", c.raceCalls},
		{"the server is killed", func() bool { return c.restart(syscall.SIGKILL, false) }},
		{"the server and all VMMs are killed", func() bool { return c.restart(syscall.SIGKILL, true) }},
		{"the server is stopped", func() bool { return c.restart(syscall.SIGTERM, c.random.IntN(2) == 0) }},
	}
	for done := 0; done < *chaosFaults && !c.t.Failed(); {
		// The last fifth of the faults has no restart, since a restart would hide what the server has leaked.
		if done >= *chaosFaults*4/5 {
			faults = faults[:4]
		}
		for _, at := range c.random.Perm(len(faults)) {
			c.awaitSuccesses(2 + c.random.Int64N(6))
			time.Sleep(time.Duration(c.random.IntN(300)) * time.Millisecond)
			if began := time.Now(); done < *chaosFaults && !c.t.Failed() && faults[at].cause() {
				done++
				c.count("fault: " + faults[at].name)
				c.t.Logf("%s fault %d of seed %d: %s", began.Format(time.StampMilli), done, *chaosSeed, faults[at].name)
			}
		}
	}
}

func (c *chaos) awaitSuccesses(count int64) {
	until := c.successes.Load() + count
	fixture.Eventually(c.t, "the clients get on", func() bool { return c.successes.Load() >= until || c.t.Failed() })
}

func (c *chaos) pick(from []string) string {
	at := c.random.Float64()
	return append(from, "")[int(at*float64(len(from)))]
}

// kill kills the processes, some of which may have ended already. It reports whether there were any.
func kill(pids []int) bool {
	for _, pid := range pids {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
	return len(pids) > 0
}

func (c *chaos) killMachine() bool {
	return kill(fixture.ProcessesIn(c.s.MachineDir(c.pick(c.s.machines()))))
}

func (c *chaos) restart(signal syscall.Signal, machinesDie bool) bool {
	c.s.Stop(signal)
	if machinesDie {
		fixture.Eventually(c.t, "the machines have died", func() bool { return !kill(fixture.ProcessesIn(c.s.MachineDir(""))) })
	}
	check(c.t, c.s.Start())
	return true
}

// fillDisk leaves a little over the reserve, less than that, or not one byte.
func (c *chaos) fillDisk() bool {
	left := []int64{205 * mib, 50 * mib, 0}[c.random.IntN(3)]
	defer fill(c.t, c.s.DataDir(), left)()
	time.Sleep(time.Duration(300+c.random.IntN(1500)) * time.Millisecond)
	return true
}

// damageLayer flips a bit, and later flips it back, as an operator with a backup would.
func (c *chaos) damageLayer() bool {
	path, place := c.pick(must(filepath.Glob(filepath.Join(c.s.DataDir(), "snapshots/*/*.layer")))(c.t)), c.random.Float64()
	// A layer that is still being written has no record yet.
	if path == "" || !c.isRecorded(filepath.Base(filepath.Dir(path))) {
		return false
	}
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	offset, one := int64(place*float64(must(file.Stat())(c.t).Size())), make([]byte, 1)
	for round := range 2 {
		must(file.ReadAt(one, offset))(c.t)
		one[0] ^= 4
		must(file.WriteAt(one, offset))(c.t)
		if round == 0 {
			c.awaitSuccesses(4)
		}
	}
	return true
}

func (c *chaos) isRecorded(snapshot string) bool {
	return slices.ContainsFunc(c.users, func(u *user) bool { return errorOf(u.c.GetSnapshot(c.t.Context(), snapshot)) == nil })
}

// raceCalls sends four calls at once to a sandbox, beside its user's own call.
func (c *chaos) raceCalls() bool {
	u, choices := c.users[c.random.IntN(len(c.users))], c.random.Perm(6)[:4]
	id, _ := u.busyWith.Load().(string)
	ctx, cancel := withLongDeadline(c.t)
	defer cancel()
	calls := []func() error{
		func() error { return errorOf(u.c.Hibernate(ctx, id, client.HibernateRequest{})) },
		func() error { return errorOf(u.c.Wake(ctx, id)) },
		func() error { return u.c.Pause(ctx, id) },
		func() error { return u.c.Resume(ctx, id) },
		func() error { return errorOf(u.c.CreateSnapshot(ctx, id, client.SnapshotRequest{})) },
		func() error { return errorOf(u.c.Fork(ctx, id, client.ForkRequest{})) },
	}
	var racing sync.WaitGroup
	for _, choice := range choices {
		racing.Go(func() { c.recordOutcome(fmt.Sprint("a racing call to ", id), calls[choice]()) })
	}
	racing.Wait()
	return id != ""
}
