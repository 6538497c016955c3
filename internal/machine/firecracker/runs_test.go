package firecracker

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	_ "cubby/e2e/fixture/seeded"
	"cubby/internal/core"
	"cubby/internal/guest/proto/wire"
	"cubby/internal/sys/disk"
)

func runsOf(pages []bool, pageSize int64) (runs []disk.Extent) {
	for page, in := range pages {
		if in {
			runs = disk.AppendExtent(runs, int64(page)*pageSize, pageSize)
		}
	}
	return runs
}

func TestHolesAreTheLongRunsThatAreNotUsed(t *testing.T) {
	const mib = 1 << 20
	rapid.Check(t, func(t *rapid.T) {
		used := rapid.SliceOf(rapid.Bool()).Draw(t, "used")
		unused := make([]bool, len(used))
		for i := range used {
			unused[i] = !used[i]
		}
		want := slices.DeleteFunc(runsOf(unused, mib), func(run disk.Extent) bool { return run.Length < 2*mib })
		got := holesBetween(runsOf(used, mib), int64(len(used))*mib)
		if slices.SortFunc(got, func(a, b disk.Extent) int { return int(a.Offset - b.Offset) }); !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestRunsPastTheBoundAreLeftToBeCopied(t *testing.T) {
	var runs []disk.Extent
	for i := range int64(maxRuns + 10) {
		runs = append(runs, disk.Extent{Offset: i << 30, Length: minRun + i})
	}
	picked, rest := longest(runs, minRun)
	if slices.Reverse(runs); !slices.Equal(picked, runs[:maxRuns]) || !slices.Equal(rest, runs[maxRuns:]) {
		t.Errorf("%d are picked, and %d left", len(picked), len(rest))
	}
}

func TestEveryAttachmentHasItsDrives(t *testing.T) {
	// The link, the entropy device and the balloon take the rest of the 17 that Firecracker has interrupts for.
	if wire.MaxVolumes != core.MaxAttachments || len(allDrives()) > 14 {
		t.Errorf("%d attachments, %d volumes, and the drives %v", core.MaxAttachments, wire.MaxVolumes, allDrives())
	}
}
