package firecracker

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"cubby/internal/disk"
	"cubby/internal/machine"
	"cubby/internal/machine/vmm"
)

// layFunc changes a guest's memory while Firecracker is held.
type layFunc func(ram vmm.Memory, firecracker *tracee) error

// zeros stands for a file where memory is anonymous.
const zeros = -1

// maxRuns bounds the mappings of each kind that a restore makes, one call at a time.
const maxRuns = 1024

// longest picks the runs of pages that are worth a mapping each.
func longest(runs []disk.Extent, atLeast int64) (picked, rest []disk.Extent) {
	runs = slices.SortedStableFunc(slices.Values(runs), func(a, b disk.Extent) int { return cmp.Compare(b.Length, a.Length) })
	count := 0
	for count < min(len(runs), maxRuns) && runs[count].Length >= atLeast {
		count++
	}
	return runs[:count], runs[count:]
}

// holesBetween returns the long runs that a template does not use. A copy gets anonymous memory there, which
// can have huge pages. Mapping the file's holes would also fill the host's cache with zeros, to be copied.
func holesBetween(used []disk.Extent, size int64) []disk.Extent {
	const hugePage = 2 << 20
	var holes []disk.Extent
	var end int64
	for _, run := range append(slices.Clip(used), disk.Extent{Offset: size}) {
		holes, end = append(holes, disk.Extent{Offset: end, Length: run.Offset - end}), run.Offset+run.Length
	}
	holes, _ = longest(holes, hugePage)
	return holes
}

// mapRuns lays each run of one of Firecracker's open files over the same run of the guest's memory.
func mapRuns(ram vmm.Memory, firecracker *tracee, runs []disk.Extent, fd int) error {
	for _, run := range runs {
		regions, err := ram.Locate(run)
		if err != nil {
			return err
		}
		for _, region := range regions {
			if err := firecracker.mapOver(region, fd, run.Offset); err != nil {
				return err
			}
			run.Offset += region.Size
		}
	}
	return nil
}

// traceError is a failure of Cubby's own part in a start, which Firecracker's last words would not explain.
type traceError struct{ error }

func (e *traceError) Unwrap() error { return e.error }

// withMemory makes the request that starts a guest, and holds Firecracker at the moment when it has
// mapped the guest's memory and not yet touched it. That tells where the memory is, and lets lay change it.
// Firecracker can restore from one file only, or from a page server, which would give each guest its own copy of every page.
func (m *vm) withMemory(ctx context.Context, size hardware, request func(context.Context) error, lay layFunc) error {
	answered := make(chan error, 1)
	var ram vmm.Memory
	traceErr := machine.OnOwnThread(func() error {
		firecracker, err := seize(m.process.PID)
		if err != nil {
			close(answered)
			return err
		}
		go func() {
			err := request(ctx)
			answered <- err
			if err != nil {
				_ = m.process.Kill() // it ends the trace; the machine's Destroy reports one that does not die
			}
		}()
		for ram.Process = m.process; ram.Size() < int64(size.MemoryMB)<<20; {
			region, err := firecracker.nextGuestRegion()
			if err != nil {
				return err
			}
			ram.Regions = append(ram.Regions, region)
		}
		if ram.Size() != int64(size.MemoryMB)<<20 {
			return errors.New("the guest's memory has another size than its manifest says")
		}
		if err = mapRuns(ram, firecracker, size.Holes, zeros); err == nil && lay != nil {
			err = lay(ram, firecracker)
		}
		if err != nil {
			return err
		}
		return firecracker.release()
	})
	if traceErr != nil && !errors.Is(traceErr, machine.ErrGone) && ctx.Err() == nil && len(answered) == 0 {
		return &traceError{traceErr}
	}
	if err := <-answered; err != nil || traceErr != nil {
		return cmp.Or(err, traceErr)
	}
	m.Regions = ram.Regions
	return m.saveRecord()
}
