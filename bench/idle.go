package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"cubby/client"
	"cubby/e2e/fixture"
	"cubby/internal/core"
	"cubby/internal/machine/gvisor"
)

const (
	idleForks = 40
	idleTime  = 10 * time.Second
)

// benchIdle measures forks that do nothing. Its goals are for gVisor and for emulation.
func benchIdle(ctx context.Context, server *testbed, _ int) (missed error) {
	fmt.Printf("\nEach of %d idle forks of a browser sandbox, or of as many as the host admits\n", idleForks)
	for _, source := range sources {
		missed = errors.Join(missed, source.with(ctx, server.Client, func(id string) error {
			// The browser has time to become idle before it is forked.
			time.Sleep(idleTime)
			return measureIdleForks(ctx, server, id, source.name)
		}))
	}
	return missed
}

func measureIdleForks(ctx context.Context, server *testbed, id, name string) (err error) {
	tree, err := server.Client.ForkTree(ctx, id, client.ForkTreeRequest{Count: idleForks})
	if err != nil {
		return err
	}
	var memory, busy samples
	for _, fork := range tree.Children {
		defer func() { err = errors.Join(err, server.Client.DeleteSandbox(ctx, fork.ID)) }()
	}
	time.Sleep(idleTime)
	var before []cost
	for _, fork := range tree.Children {
		before = append(before, costOf(server.MachineDir(fork.ID)))
	}
	serverShare := measureShare(server.PID()) / float64(len(tree.Children))
	memoryFiles := map[uint64]int64{}
	for i, fork := range tree.Children {
		now := costOf(server.MachineDir(fork.ID))
		maps.Copy(memoryFiles, now.memoryFiles)
		// On a busy host, reading the cost of all forks takes longer than the sleep.
		elapsed := now.at.Sub(before[i].at).Seconds()
		memory.add(now.mebibytes)
		busy.add(100 * (now.seconds - before[i].seconds) / elapsed)
	}
	// Each file counts once, mapped or not, however many forks hold it.
	for _, size := range memoryFiles {
		for i := range memory {
			memory[i] += float64(size) / mib / float64(len(memory))
		}
	}
	memory.print("One that "+name+": memory", "MiB")
	busy.print("Its share of a core", "%")
	samples{serverShare}.print("The server's share of a core, for each fork", "%")
	switch {
	case server.host.Driver == gvisor.Name:
		return judgeAtMost("Both shares / 0.5%", (busy.median()+serverShare)/0.5, 1)
	case server.host.Isolation == string(core.Emulated):
		return errors.Join(
			judgeAtMost("Its memory / 80 MiB", memory.median()/80, 1),
			judgeAtMost("Its share / 2%", busy.median()/2, 1))
	default:
		return nil
	}
}

// measureShare waits for idleTime, and returns the percentage of a core that one process used meanwhile.
func measureShare(pid int) float64 {
	before := processorSeconds(pid)
	time.Sleep(idleTime)
	return 100 * (processorSeconds(pid) - before) / idleTime.Seconds()
}

func processorSeconds(pid int) float64 {
	const ticksPerSecond = 100
	fields := statOf(pid)
	if len(fields) <= 12 {
		return 0
	}
	return (firstNumber(fields[11]) + firstNumber(fields[12])) / ticksPerSecond
}

// cost is the memory and processor time that a machine's processes use.
type cost struct {
	at                 time.Time
	mebibytes, seconds float64
	// memoryFiles has the size of each memfd that the processes hold, by inode.
	memoryFiles map[uint64]int64
}

// withMemoryFiles returns the MiB of a machine that shares its memfds with no other.
func (c cost) withMemoryFiles() float64 {
	total := c.mebibytes
	for _, size := range c.memoryFiles {
		total += float64(size) / mib
	}
	return total
}

// costOf counts each process's share of the memory that it maps, and its page tables.
func costOf(dir string) (total cost) {
	total.memoryFiles = map[uint64]int64{}
	for _, pid := range withDescendants(fixture.ProcessesIn(dir)) {
		rollup, _ := os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", pid)) // an ended process costs nothing
		for _, field := range []string{"Pss_Anon:", "Pss_File:"} {
			_, rest, _ := strings.Cut(string(rollup), field)
			total.mebibytes += firstNumber(rest) / 1024
		}
		total.mebibytes += firstNumber(fixture.ProcessStatus(pid, "VmPTE")) / 1024
		total.seconds += processorSeconds(pid)
		descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid)) // the pattern is valid
		for _, path := range descriptors {
			var file syscall.Stat_t
			target, _ := os.Readlink(path) // a closed descriptor has no target
			if strings.HasPrefix(target, "/memfd:") && syscall.Stat(path, &file) == nil {
				total.memoryFiles[file.Ino] = file.Blocks * 512
			}
		}
	}
	total.at = time.Now()
	return total
}

func firstNumber(text string) (number float64) {
	_, _ = fmt.Sscan(text, &number) // a missing number counts as 0
	return number
}

// statOf returns the fields of /proc/PID/stat that follow the name.
func statOf(pid int) []string {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)) // an ended process has no fields
	return strings.Fields(string(stat)[strings.LastIndex(string(stat), ")")+1:])
}

func withDescendants(pids []int) []int {
	entries, _ := os.ReadDir("/proc") // /proc always exists
	children := map[int][]int{}
	for _, entry := range entries {
		pid, _ := strconv.Atoi(entry.Name()) // another name gives 0, which has no fields
		if fields := statOf(pid); len(fields) > 1 && !slices.Contains(pids, pid) {
			parent := int(firstNumber(fields[1]))
			children[parent] = append(children[parent], pid)
		}
	}
	for i := 0; i < len(pids); i++ {
		pids = append(pids, children[pids[i]]...)
	}
	return pids
}
