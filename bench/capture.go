package main

import (
	"context"
	"errors"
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
	ticker   = `python3 -uc 'import time` + "\n" + `while True: print(); time.sleep(0.005)'`
)

// stalls notes the longest silence of a guest's process, as its client sees it.
type stalls struct {
	mu      sync.Mutex
	last    time.Time
	longest time.Duration
}

func (s *stalls) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.longest, s.last = max(s.longest, time.Since(s.last)), time.Now()
	return len(data), nil
}

// take waits for the process to be heard, and starts afresh.
func (s *stalls) take(ctx context.Context) time.Duration {
	for asked := time.Now(); ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
		s.mu.Lock()
		longest, heard := s.longest, s.last.After(asked)
		if heard {
			s.longest = 0
		}
		s.mu.Unlock()
		if heard {
			return longest
		}
	}
	return 0
}

func timeSnapshot(ctx context.Context, c *client.Client, id string, before func(), into *samples) error {
	if _, err := execute(ctx, c, id, client.ExecRequest{Cmd: change50}); err != nil {
		return err
	}
	before()
	start := time.Now()
	_, err := c.CreateSnapshot(ctx, id, client.SnapshotRequest{TTLSeconds: 60})
	into.addSince(start)
	return err
}

func benchPause(ctx context.Context, server *rig, rounds int) error {
	var create, pause, whole samples
	c := server.Client
	for range rounds * 2 {
		if err := errors.Join(createOverAPI(ctx, c, &create), inSandbox(ctx, c, "browser", func(id string) error {
			ctx, stop := context.WithCancel(ctx)
			var watching sync.WaitGroup
			defer watching.Wait()
			defer stop()
			var seen stalls
			watching.Go(func() {
				defer stop()
				_, _ = c.ExecStream(ctx, id, client.ExecRequest{Cmd: ticker}, &seen, io.Discard) // it ends only when it is cut
			})
			err := timeSnapshot(ctx, c, id, func() { seen.take(ctx) }, &whole)
			pause = append(pause, seen.take(ctx).Seconds())
			return errors.Join(err, ctx.Err())
		})); err != nil {
			return err
		}
	}
	fmt.Println("\nA first snapshot of a browser sandbox with 50 MiB changed (medians)")
	create.print("Create, until the first command returns", "s")
	pause.print("The longest silence of a process in it", "s")
	whole.print("The call, until the snapshot is durable", "s")
	return judgeAtMost("Pause / create", pause.median()/create.median(), 0.5)
}

func benchMemorySize(ctx context.Context, server *rig, rounds int) error {
	c, sizes := server.Client, []int{1024, 4096}
	for _, size := range sizes {
		if err := build(ctx, c, client.TemplateSpec{Name: fmt.Sprint("memory-", size), Base: "base", MemoryMB: size}); err != nil {
			return err
		}
	}
	var times [2]samples
	for range rounds * 2 {
		for i, size := range sizes {
			if err := inSandbox(ctx, c, fmt.Sprint("memory-", size), func(id string) error { return timeSnapshot(ctx, c, id, func() {}, &times[i]) }); err != nil {
				return err
			}
		}
	}
	fmt.Println("\nA snapshot with 50 MiB changed, until it is durable (medians)")
	times[0].print("Of a 1 GiB guest", "s")
	times[1].print("Of a 4 GiB guest", "s")
	return judgeAtMost("4 GiB / 1 GiB", times[1].median()/times[0].median(), 1.3)
}

func benchAutosave(ctx context.Context, server *rig, _ int) error {
	const saves = 50
	// Each half second it rewrites 2 MiB of a 32 MiB file in memory, and of another on disk.
	const churn = `for ((i = 0; ; i++)); do for f in /dev/shm/churn churn; do
		dd if=/dev/urandom of=$f bs=2M count=1 seek=$((i * 7 % 16)) conv=notrunc status=none; done; sleep 0.5; done`
	c, folder := server.Client, filepath.Join(server.DataDir(), "snapshots")
	var used samples
	if err := inSandbox(ctx, c, "browser", func(id string) error {
		_, startErr := c.StartCommand(ctx, id, client.ExecRequest{Cmd: churn})
		_, err := c.ChangeLifecycle(ctx, id, client.LifecycleChange{AutosaveSeconds: new(1)})
		err = errors.Join(err, startErr)
		for newest := ""; len(used) < saves && err == nil; time.Sleep(100 * time.Millisecond) {
			var points []client.Snapshot
			if points, err = c.ListSnapshots(ctx, client.SnapshotFilter{SandboxID: id}); len(points) > 0 && points[len(points)-1].ID != newest {
				newest = points[len(points)-1].ID
				// A save point that is being removed makes the walk fail; the next is measured instead.
				if bytes, err := disk.Used(folder); err == nil {
					used = append(used, float64(bytes)/mib)
				}
			} else if err == nil && len(points) == 0 {
				_, err = c.GetSandbox(ctx, id) // one that has ended will never be saved
			}
		}
		return err
	}); err != nil {
		return err
	}
	fmt.Printf("\nThe snapshots' folder over %d autosaves of a sandbox that keeps rewriting 64 MiB\n", saves)
	middle, last := used[20:35], used[35:]
	middle.print("Autosaves 21 to 35", "MiB")
	last.print("Autosaves 36 to 50", "MiB")
	return judgeAtMost("Peak of the later / peak of the earlier", slices.Max(last)/slices.Max(middle), 1.2)
}
