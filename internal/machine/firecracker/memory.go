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

// overlayFunc changes a guest's memory while Firecracker is stopped.
type overlayFunc func(ram vmm.Memory, firecracker *tracee) error

// anonymousFD takes the place of a file descriptor in a mapping of anonymous memory.
const anonymousFD = -1

// maxRuns bounds the mappings of each kind that a restore makes, since each takes a traced system call.
const maxRuns = 1024

// longest picks the runs of pages that are worth a mapping each.
func longest(runs []disk.Extent, atLeast int64) (picked, rest []disk.Extent) {
	longerFirst := func(a, b disk.Extent) int { return cmp.Compare(b.Length, a.Length) }
	runs = slices.SortedStableFunc(slices.Values(runs), longerFirst)
	count := 0
	for count < min(len(runs), maxRuns) && runs[count].Length >= atLeast {
		count++
	}
	return runs[:count], runs[count:]
}

// holesBetween returns the long runs that a template does not use. A restored machine gets anonymous memory there,
// which can have huge pages. Mapping the file's holes would also fill the host's page cache with zeros.
func holesBetween(used []disk.Extent, size int64) []disk.Extent {
	const hugePage = 2 << 20
	var holes []disk.Extent
	var end int64
	for _, run := range append(slices.Clip(used), disk.Extent{Offset: size}) {
		holes = append(holes, disk.Extent{Offset: end, Length: run.Offset - end})
		end = run.Offset + run.Length
	}
	holes, _ = longest(holes, hugePage)
	return holes
}

// mapRuns maps each run of one of Firecracker's open files over the same run of the guest's memory.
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

// traceError is a failure of Cubby's own tracing during a start. Firecracker's last output would not explain it.
type traceError struct{ error }

func (e *traceError) Unwrap() error { return e.error }

var errOtherSize = errors.New("the guest's memory has another size than its manifest says")

// prepareMemory runs Firecracker until it has mapped all of the guest's memory, and notes the regions in ram.
// It then maps the holes over that memory, and calls overlay, if that is not nil.
func prepareMemory(ram *vmm.Memory, firecracker *tracee, spec hardware, overlay overlayFunc) error {
	size := int64(spec.MemoryMB) << 20
	for ram.Size() < size {
		region, err := firecracker.nextGuestRegion()
		if err != nil {
			return err
		}
		ram.Regions = append(ram.Regions, region)
	}
	if ram.Size() != size {
		return errOtherSize
	}
	if err := mapRuns(*ram, firecracker, spec.Holes, anonymousFD); err != nil {
		return err
	}
	if overlay == nil {
		return nil
	}
	return overlay(*ram, firecracker)
}

// startGuest makes the request that boots or restores a guest. It stops Firecracker at the moment when the guest's
// memory is mapped and not yet touched, to learn where the memory is and to let overlay change it.
//
// Firecracker itself can restore only from one file, or from a page server. A page server would give each guest its
// own copy of every page.
func (m *vm) startGuest(
	ctx context.Context, spec hardware, request func(context.Context) error, overlay overlayFunc,
) error {
	// Only Firecracker's death interrupts a trace. If the kill fails, the machine's Destroy reports that.
	kill := func() { _ = m.process.Kill() }
	defer context.AfterFunc(ctx, kill)()

	answered := make(chan error, 1)
	var prepared atomic.Bool
	sendRequest := func() {
		err := request(ctx)
		if !prepared.Load() {
			// The trace is waiting for memory that Firecracker will never map.
			defer kill()
			if err == nil {
				err = &traceError{errOtherSize}
			}
		}
		answered <- err
	}
	ram := vmm.Memory{Process: m.process}
	trace := func() error {
		firecracker, err := seize(m.process.PID)
		if err != nil {
			close(answered)
			return err
		}
		go sendRequest()
		if err := prepareMemory(&ram, firecracker, spec, overlay); err != nil {
			return err
		}
		prepared.Store(true)
		return firecracker.release()
	}
	traceErr := machine.OnOwnThread(func() error {
		err := trace()
		// Decide now which failed first, because this thread's end kills Firecracker, and so fails the request too.
		if err != nil && !errors.Is(err, machine.ErrGone) && ctx.Err() == nil && len(answered) == 0 {
			return &traceError{err}
		}
		return err
	})
	if _, traceFailedFirst := errors.AsType[*traceError](traceErr); traceFailedFirst {
		return traceErr
	}
	if err := <-answered; err != nil {
		return err
	}
	if traceErr != nil {
		return traceErr
	}
	m.Regions = ram.Regions
	return m.saveRecord()
}
