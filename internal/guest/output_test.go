package guest

import (
	"bytes"
	"testing"
	"testing/synctest"

	"pgregory.net/rapid"

	_ "cubby/e2e/fixture/seeded"
	"cubby/internal/guest/proto/wire"
)

const testWindow = 512

var someWrites = rapid.SliceOf(rapid.SliceOfN(rapid.Byte(), 0, 200))

// drain reads to the log's end, and reports whether the chunks were contiguous.
func drain(f *follower) (start int64, data []byte, contiguous bool) {
	start, contiguous = f.offset, true
	for c, more := f.next(); more; c, more = f.next() {
		if len(data) == 0 {
			start = c.offset
		}
		contiguous = contiguous && c.offset == start+int64(len(data))
		data = append(data, c.data...)
	}
	return start, data, contiguous
}

func TestFollowersLoseNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		log, writes := newOutputLog(testWindow), someWrites.Draw(t, "writes")
		results := make(chan []byte)
		for _, f := range []*follower{log.follow(0), log.follow(0)} {
			go func() { _, data, _ := drain(f); results <- data }()
		}
		for _, data := range writes {
			log.append(wire.KindStdout, data)
		}
		log.close()
		for range 2 {
			if got, want := <-results, bytes.Join(writes, nil); !bytes.Equal(got, want) {
				t.Fatalf("a follower got %d bytes of %d", len(got), len(want))
			}
		}
	})
}

func TestUnfollowedLogStaysBoundedAndResumesAnywhere(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		log, writes := newOutputLog(testWindow), someWrites.Draw(t, "writes")
		for _, data := range writes {
			log.append(wire.KindStderr, data)
			if _, cost := log.size(); cost > testWindow || len(log.chunks) > testWindow/chunkCost {
				t.Fatalf("%d chunks cost %d", len(log.chunks), cost)
			}
		}
		log.close()
		all := bytes.Join(writes, nil)
		oldest, _, _ := drain(log.follow(0))
		offset := rapid.Int64Range(0, int64(len(all))).Draw(t, "offset")
		start, data, contiguous := drain(log.follow(offset))
		if start != max(offset, oldest) || !contiguous || !bytes.Equal(data, all[start:]) {
			t.Fatalf("from %d, with %d the oldest kept, got %d bytes from %d", offset, oldest, len(data), start)
		}
	})
}

func TestWriterWaitsForAFollowerUntilItLeaves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := newOutputLog(testWindow)
		stalled := log.follow(0)
		go func() {
			for range 100 {
				log.append(wire.KindStdout, make([]byte, 100))
			}
		}()
		synctest.Wait()
		if end, _ := log.size(); end > testWindow {
			t.Errorf("the writer ran %d bytes ahead", end)
		}
		stalled.leave()
		synctest.Wait()
		if end, _ := log.size(); end != 100*100 {
			t.Errorf("the writer stopped at %d", end)
		}
		if _, more := stalled.next(); more {
			t.Error("a follower that left got output")
		}
	})
}
