package main

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"cubby/client"
	"cubby/internal/sys/disk"
)

const (
	mib = 1 << 20
	// change50 leaves 50 MiB of memory different from before, and no easier to compress than noise.
	change50 = "dd if=/dev/urandom of=/dev/shm/changed bs=1M count=50 conv=notrunc status=none"
	// ticker prints a line every 5 ms.
	ticker = `python3 -uc 'import time` + "\n" + `while True: print(); time.sleep(0.005)'`
)

// stallMeter is a writer that measures the longest silence of a guest's process, as its client sees it.
type stallMeter struct {
	mu        sync.Mutex
	lastWrite time.Time
	longest   time.Duration
}

func (s *stallMeter) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.longest = max(s.longest, time.Since(s.lastWrite))
	s.lastWrite = time.Now()
	return len(data), nil
}

// readAndReset waits for the process's next write, and returns the longest silence since the last reset.
func (s *stallMeter) readAndReset(ctx context.Context) time.Duration {
	asked := time.Now()
	for ctx.Err() == nil {
		if longest, ok := s.resetIfWrittenSince(asked); ok {
			return longest
		}
		time.Sleep(10 * time.Millisecond)
	}
	return 0
}

func (s *stallMeter) resetIfWrittenSince(since time.Time) (longest time.Duration, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.lastWrite.After(since) {
		return 0, false
	}
	longest = s.longest
	s.longest = 0
	return longest, true
}

func changeMemory(ctx context.Context, c *client.Client, id string) error {
	_, err := execute(ctx, c, id, client.ExecRequest{Cmd: change50})
	return err
}

func timeSnapshot(ctx context.Context, c *client.Client, id string, into *samples) error {
	start := time.Now()
	_, err := c.CreateSnapshot(ctx, id, client.SnapshotRequest{TTLSeconds: 60})
	into.addSince(start)
	return err
}

// benchPause measures how long a snapshot stops a guest's processes.
func benchPause(ctx context.Context, server *testbed, rounds int) error {
	var create, pause, whole samples
	c := server.Client
	for range rounds * 2 {
		if err := timeCreate(ctx, c, "browser", &create); err != nil {
			return err
		}
		err := withOfflineSandbox(ctx, c, "browser", func(id string) error {
			return measurePause(ctx, c, id, &pause, &whole)
		})
		if err != nil {
			return err
		}
	}
	fmt.Println("\nA first snapshot of a browser sandbox with 50 MiB changed (medians)")
	create.print("Create, until the first command returns", "s")
	pause.print("The longest silence of a process in it", "s")
	whole.print("The call, until the snapshot is durable", "s")
	return judgeAtMost("Pause / create", pause.median()/create.median(), 0.5)
}

func measurePause(ctx context.Context, c *client.Client, id string, pause, whole *samples) error {
	ctx, stop := context.WithCancel(ctx)
	var watching sync.WaitGroup
	defer watching.Wait()
	defer stop()
	var stalls stallMeter
	watching.Go(func() {
		defer stop()
		// The ticker ends only when it is cut off.
		_, _ = c.ExecStream(ctx, id, client.ExecRequest{Cmd: ticker}, &stalls, io.Discard)
	})
	if err := changeMemory(ctx, c, id); err != nil {
		return err
	}
	stalls.readAndReset(ctx)
	if err := timeSnapshot(ctx, c, id, whole); err != nil {
		return err
	}
	pause.add(stalls.readAndReset(ctx).Seconds())
	return ctx.Err()
}

// benchMemorySize checks that a snapshot's time depends on what has changed, and not on the guest's size.
func benchMemorySize(ctx context.Context, server *testbed, rounds int) error {
	c := server.Client
	templates := []client.TemplateSpec{
		{Name: "memory-1024", Base: "base", MemoryMB: 1024},
		{Name: "memory-4096", Base: "base", MemoryMB: 4096},
	}
	for _, template := range templates {
		if err := buildTemplate(ctx, c, template); err != nil {
			return err
		}
	}
	var times [2]samples
	for range rounds * 2 {
		for i, template := range templates {
			err := withOfflineSandbox(ctx, c, template.Name, func(id string) error {
				if err := changeMemory(ctx, c, id); err != nil {
					return err
				}
				return timeSnapshot(ctx, c, id, &times[i])
			})
			if err != nil {
				return err
			}
		}
	}
	fmt.Println("\nA snapshot with 50 MiB changed, until it is durable (medians)")
	times[0].print("Of a 1 GiB guest", "s")
	times[1].print("Of a 4 GiB guest", "s")
	return judgeAtMost("4 GiB / 1 GiB", times[1].median()/times[0].median(), 1.3)
}

// benchAutosave checks that the save points of a busy sandbox stop growing.
func benchAutosave(ctx context.Context, server *testbed, _ int) error {
	const saves = 50
	// Each half second, churn rewrites 2 MiB of a 32 MiB file in memory, and of another on disk.
	const churn = `for ((i = 0; ; i++)); do for f in /dev/shm/churn churn; do
	dd if=/dev/urandom of=$f bs=2M count=1 seek=$((i * 7 % 16)) conv=notrunc status=none; done; sleep 0.5; done`
	c := server.Client
	var used samples
	err := withOfflineSandbox(ctx, c, "browser", func(id string) error {
		if _, err := c.StartCommand(ctx, id, client.ExecRequest{Cmd: churn}); err != nil {
			return err
		}
		if _, err := c.ChangeLifecycle(ctx, id, client.LifecycleChange{AutosaveSeconds: new(1)}); err != nil {
			return err
		}
		return measureSavePoints(ctx, server, id, saves, &used)
	})
	if err != nil {
		return err
	}
	fmt.Printf("\nThe snapshots' folder over %d autosaves of a sandbox that keeps rewriting 64 MiB\n", saves)
	middle, last := used[20:35], used[35:]
	middle.print("Autosaves 21 to 35", "MiB")
	last.print("Autosaves 36 to 50", "MiB")
	return judgeAtMost("Peak of the later / peak of the earlier", slices.Max(last)/slices.Max(middle), 1.2)
}

// measureSavePoints adds the size of the snapshots' folder after each new save point, until it has count samples.
func measureSavePoints(ctx context.Context, server *testbed, id string, count int, into *samples) error {
	newest := ""
	for ; len(*into) < count; time.Sleep(100 * time.Millisecond) {
		points, err := server.Client.ListSnapshots(ctx, client.SnapshotFilter{SandboxID: id})
		if err != nil {
			return err
		}
		if len(points) == 0 {
			// A sandbox that has ended will never be saved.
			if _, err := server.Client.GetSandbox(ctx, id); err != nil {
				return err
			}
			continue
		}
		if points[len(points)-1].ID == newest {
			continue
		}
		newest = points[len(points)-1].ID
		bytes, err := disk.Used(filepath.Join(server.DataDir(), "snapshots"))
		if err != nil {
			continue // a save point was removed during the walk, so the next save point is measured instead
		}
		into.add(float64(bytes) / mib)
	}
	return nil
}
