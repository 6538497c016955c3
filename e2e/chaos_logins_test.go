package e2e

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"cubby/e2e/fixture"
)

var chaosLogouts = flag.Int("chaos.logouts", 6, "how many times sessions end, or the server is killed, under running tasks")

// loginChaos is a server whose profiles run task after task, while their sessions end and the server is killed.
type loginChaos struct {
	t *testing.T
	s *server
	// ended counts the tasks that have ended in any way.
	ended atomic.Int64

	mu    sync.Mutex
	tally map[string]int
}

func TestChaosNeverHidesALogout(t *testing.T) {
	c := &loginChaos{t: t, tally: map[string]int{}}
	c.s = startServer(t, t.TempDir(), "--allow-private", "127.0.0.1/32", "--trust-ca", shop.CAPath(), "--log-level", "warn")
	check(t, c.s.Prepare(t.Context(), "browser"))
	var forums []*forum
	var working sync.WaitGroup
	var over atomic.Bool
	// Two tasks share the sealed login, so that one's renewal can come in the middle of the other.
	for cookies, tasks := range map[string]int{"guest": 1, "sealed": 2} {
		f := newForum("chaos-" + cookies)
		forums = append(forums, f)
		request := f.request()
		request.Cookies = cookies
		check(t, newProfile(t, c.s.Client, cookies, request).logIn())
		script := scriptFile(t, "task.sh", "for _ in 1 2 3 4 5 6; do "+f.askWithCurl("/me")+"; echo; sleep 0.5; done; true")
		for range tasks {
			working.Go(func() {
				for !over.Load() {
					c.runTask(cookies, script)
				}
			})
		}
	}
	c.causeFaults(forums)
	over.Store(true)
	working.Wait()

	for _, what := range slices.Sorted(maps.Keys(c.tally)) {
		t.Logf("%6d  %s", c.tally[what], what)
	}
	wantEqual(t, "some task was logged out, and said so", c.tally["logged out, exit 75"] > 0, true)
	for _, name := range []string{"guest", "sealed"} {
		// However the faults fell, the next task is logged in with nobody's help.
		f := forums[slices.IndexFunc(forums, func(f *forum) bool { return strings.Contains(f.url, name) })]
		last := c.s.cubby(t, "run", "--profile", name, scriptFile(t, "task.sh", f.askWithCurl("/me")))
		wantEqual(t, "the last task of "+name, last.exits(t, 0), "ann")
	}
}

func (c *loginChaos) runTask(profile, script string) {
	task := c.s.cubby(c.t, "run", "--profile", profile, script)
	_ = task.Run() // its exit code is judged below
	code, seen := task.ProcessState.ExitCode(), "logged in"
	if strings.Contains(task.stdout.String(), "nobody") {
		seen = "logged out"
	} else if !strings.Contains(task.stdout.String(), "ann") {
		seen = "did not run"
		time.Sleep(time.Second)
	}
	if code == 0 && seen != "logged in" {
		c.t.Errorf("a task of %s ended in 0, and was %s:\n%s%s", profile, seen, &task.stdout, &task.stderr)
	}
	c.count(fmt.Sprint(seen, ", exit ", code))
	c.ended.Add(1)
}

func (c *loginChaos) count(what string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tally[what]++
}

func (c *loginChaos) causeFaults(forums []*forum) {
	random := rand.New(rand.NewPCG(*chaosSeed, 1))
	for fault := 0; fault < *chaosLogouts && !c.t.Failed(); fault++ {
		// The first waits for a request of a running task, so that even a short run has a logout to report.
		if fault == 0 {
			c.awaitRunningTask(forums[0])
		} else {
			c.awaitEndOfTasks(2)
			time.Sleep(time.Duration(random.IntN(6000)) * time.Millisecond)
		}
		if fault == 0 || random.IntN(3) > 0 {
			for _, f := range forums {
				f.sessions.Clear()
			}
			c.count("fault: the sessions end")
		}
		if fault > 0 && random.IntN(2) == 0 {
			time.Sleep(time.Duration(random.IntN(6000)) * time.Millisecond)
			signal := []syscall.Signal{syscall.SIGKILL, syscall.SIGKILL, syscall.SIGTERM}[random.IntN(3)]
			c.s.Stop(signal)
			check(c.t, c.s.Start())
			c.count("fault: the server is " + signal.String())
		}
	}
}

func (c *loginChaos) awaitRunningTask(f *forum) {
	fixture.Eventually(c.t, "a task runs", func() bool { return anyHas(f.requests(), " /me ") })
}

func (c *loginChaos) awaitEndOfTasks(count int64) {
	until := c.ended.Load() + count
	fixture.Eventually(c.t, "tasks end", func() bool { return c.ended.Load() >= until })
}
