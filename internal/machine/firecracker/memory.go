package firecracker

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"cubby/internal/machine"
	"cubby/internal/machine/vmm"
	"cubby/internal/sys/disk"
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

var errOtherSize = errors.New("the guest's memory has another size than its manifest says")

// shape runs Firecracker until it has mapped all of the guest's memory, and lays the holes and the snapshot over that.
func shape(ram *vmm.Memory, firecracker *tracee, size hardware, lay layFunc) error {
	for ram.Size() < int64(size.MemoryMB)<<20 {
		region, err := firecracker.nextGuestRegion()
		if err != nil {
			return err
		}
		ram.Regions = append(ram.Regions, region)
	}
	if ram.Size() != int64(size.MemoryMB)<<20 {
		return errOtherSize
	}
	if err := mapRuns(*ram, firecracker, size.Holes, zeros); err != nil || lay == nil {
		return err
	}
	return lay(*ram, firecracker)
}

// withMemory makes the request that starts a guest, and holds Firecracker at the moment when it has
// mapped the guest's memory and not yet touched it. That tells where the memory is, and lets lay change it.
// Firecracker can restore from one file only, or from a page server, which would give each guest its own copy of every page.
func (m *vm) withMemory(ctx context.Context, size hardware, request func(context.Context) error, lay layFunc) error {
	// Only its end interrupts a trace. The machine's Destroy reports one that does not die.
	kill := func() { _ = m.process.Kill() }
	defer context.AfterFunc(ctx, kill)()
	answered := make(chan error, 1)
	ram := vmm.Memory{Process: m.process}
	var laid atomic.Bool
	traceErr := machine.OnOwnThread(func() error {
		firecracker, err := seize(m.process.PID)
		if err == nil {
			go func() {
				err := request(ctx)
				if !laid.Load() {
					defer kill()
					err = cmp.Or(err, error(&traceError{errOtherSize}))
				}
				answered <- err
			}()
			err = shape(&ram, firecracker, size, lay)
		} else {
			close(answered)
		}
		if err == nil {
			laid.Store(true)
			err = firecracker.release()
		}
		// Decided here: this thread's end kills Firecracker, and so fails the request.
		if err != nil && !errors.Is(err, machine.ErrGone) && ctx.Err() == nil && len(answered) == 0 {
			return &traceError{err}
		}
		return err
	})
	if _, ours := errors.AsType[*traceError](traceErr); ours {
		return traceErr
	}
	if err := cmp.Or(<-answered, traceErr); err != nil {
		return err
	}
	m.Regions = ram.Regions
	return m.saveRecord()
}
