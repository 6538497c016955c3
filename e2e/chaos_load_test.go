package e2e

import (
	"flag"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"cubby/client"
	"cubby/e2e/fixture"
)

var chaosCycles = flag.Int("chaos.cycles", 24, "how many sandboxes one server creates and deletes")

// openResources counts what an idle server has open.
type openResources struct{ descriptors, goroutines float64 }

func (s *server) openResources(t *testing.T) openResources {
	t.Helper()
	s.Client.CloseIdleConnections()
	http.DefaultClient.CloseIdleConnections()
	return openResources{s.metric(t, "process_open_fds"), s.metric(t, "go_goroutines")}
}

func (s *server) requireNoLeaks(t *testing.T, before openResources) {
	t.Helper()
	// The database keeps more connections after work that went side by side, and each has two files.
	const slack = 8
	var after openResources
	defer func() { t.Logf("descriptors and goroutines at rest: %v before, %v after", before, after) }()
	fixture.Eventually(t, "the server has let go of all that it took", func() bool {
		after = s.openResources(t)
		return after.descriptors <= before.descriptors+slack && after.goroutines <= before.goroutines+2
	})
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func TestChaosCyclesLeaveMemoryFlat(t *testing.T) {
	s := startServer(t, t.TempDir(), "--allow-private", "127.0.0.1/32")
	cycle := func() error {
		made, err := s.Client.CreateSandbox(t.Context(), client.CreateRequest{Template: "base", Network: allowing(shop.URL())})
		if err != nil {
			return fmt.Errorf("create: %w", err)
		}
		if _, err := s.Client.Exec(t.Context(), made.ID, client.ExecRequest{Cmd: "getent hosts shop.example"}); err != nil {
			return fmt.Errorf("run a command: %w", err)
		}
		return s.Client.DeleteSandbox(t.Context(), made.ID)
	}
	check(t, cycle())
	before := s.openResources(t)
	var heap, resident []float64
	for range *chaosCycles / 2 {
		other := make(chan error)
		go func() { other <- cycle() }()
		first, second := cycle(), <-other
		check(t, first)
		check(t, second)
		// The collector's goal is twice what it last found alive.
		heap, resident = append(heap, s.metric(t, "go_memstats_next_gc_bytes")/2/mib), append(resident, s.metric(t, "process_resident_memory_bytes")/mib)
	}
	quarter := len(heap) / 4
	for name, series := range map[string][]float64{"live heap": heap, "resident memory": resident} {
		early, late := median(series[quarter:2*quarter]), median(series[3*quarter:])
		t.Logf("%s over %d cycles: %.1f MiB in the second quarter, %.1f in the last", name, *chaosCycles, early, late)
		if late > early*1.1+2 {
			t.Errorf("the %s grows", name)
		}
	}
	s.requireEmpty(t)
	s.requireNoLeaks(t, before)
}

const mib = 1 << 20

func TestChaosAtTenTimesCapacity(t *testing.T) {
	t.Parallel()
	const capacity = 3
	s := startServer(t, t.TempDir(), "--pool", "1", "--memory-budget-mb", fmt.Sprint(capacity*512), "--queue-seconds", "2")
	running := create(t, s.Client, onBase)
	// A busy sandbox keeps its headroom, so these fill the budget.
	running.start("sleep 1000")
	for range capacity - 1 {
		create(t, s.Client, onBase).start("sleep 1000")
	}
	answers := make(chan httpReply, 10*capacity)
	var asking sync.WaitGroup
	for range cap(answers) {
		asking.Go(func() { answers <- s.send(t, s.Key, http.MethodPost, "/v1/sandboxes", `{"template": "base"}`) })
	}
	for served := 0; served == 0 || len(answers) < cap(answers); served++ {
		wantEqual(t, "the one that runs", running.sh(fmt.Sprint("echo ", served)), fmt.Sprint(served))
		time.Sleep(100 * time.Millisecond)
	}
	asking.Wait()
	close(answers)
	for reply := range answers {
		wantError(t, reply.asError(), http.StatusTooManyRequests, client.CodeHostBusy)
		wantEqual(t, "Retry-After", reply.header.Get("Retry-After"), "2")
	}
	for _, listed := range must(s.Client.ListSandboxes(t.Context()))(t) {
		b := deleteAtEnd(t, s.Client, listed)
		wantEqual(t, "each that was admitted", b.sh("echo runs"), "runs")
		b.delete()
	}
	create(t, s.Client, onBase).delete()
	s.requireEmpty(t)
}

func TestChaosSparesANeighbour(t *testing.T) {
	var flooded atomic.Int64
	target := newSite("flooded.example", func(http.ResponseWriter, *http.Request) { flooded.Add(1) })
	request := client.CreateRequest{Template: "base", Network: allowing(shop.URL(), target.url), Env: map[string]string{"URL": target.url}}
	neighbour := create(t, shared.Client, request)
	// Each script prints "met" once it has hit its limit, and then continues.
	for name, abuse := range map[string]string{
		"a fork bomb":  `yes > /dev/ttyS0 & bomb() { bomb | bomb & }; echo met; bomb; sleep 1000`,
		"a memory hog": `while :; do tail /dev/zero; echo met; done`,
		"a disk filler": `fallocate -l $(($(df --output=avail . | tail -1) - 100000))K most || truncate -s 1G most
			while :; do head -c 300M /dev/zero > more; echo met; sync; done`,
		"a connection flood": `while :; do echo x > /dev/udp/100.127.255.1/53; done & curl -s "$URL"; ulimit -n 9000
			while :; do (for i in {1..1500}; do exec {held}<>/dev/tcp/flooded.example/${URL##*:} || break; done; echo met; sleep 1) & wait $!; done`,
	} {
		t.Run(name, func(t *testing.T) {
			b := create(t, shared.Client, request)
			b.awaitOutput(b.start(abuse), "met")
			beside := box{neighbour.Sandbox, t, neighbour.c}
			for range 3 {
				wantEqual(t, "the neighbour", beside.sh("head -c 1M /dev/urandom > file; sync; wc -c < file")+" "+beside.statusFrom(shop.URL()+"/login"), "1048576 200")
				time.Sleep(500 * time.Millisecond)
			}
			b.delete()
			shared.requireGone(t, b.ID)
		})
	}
	wantEqual(t, "the flood's site could be reached", flooded.Load() > 0, true)
}

// awaitOutput follows a command until it has printed a text.
func (b box) awaitOutput(command client.Command, text string) {
	b.t.Helper()
	ctx, cancel := withLongDeadline(b.t)
	defer cancel()
	output := &watcher{want: text, seen: cancel}
	_, err := b.c.FollowOutput(ctx, b.ID, command.ID, client.OutputOptions{Stdout: output})
	if !strings.Contains(output.text, text) {
		b.t.Fatalf("it did not print %q: %v", text, err)
	}
}

type watcher struct {
	text, want string
	seen       func()
}

func (w *watcher) Write(data []byte) (int, error) {
	w.text += string(data)
	if strings.Contains(w.text, w.want) {
		w.seen()
	}
	return len(data), nil
}
