package snapshot

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"pgregory.net/rapid"

	_ "cubby/e2e/fixture/seeded"
	"cubby/internal/sys/disk"
)

func TestCopyMovesThePlacesAndNothingElse(t *testing.T) {
	source := make([]byte, 4*frameSize)
	_, _ = rand.NewChaCha8([32]byte{}).Read(source)
	rapid.Check(t, func(t *rapid.T) {
		want, got := make([]byte, len(source)), make([]byte, len(source))
		var places []disk.Extent
		for range rapid.IntRange(0, 5).Draw(t, "places") {
			offset, length := rapid.Int64Range(0, frameSize).Draw(t, "offset"), rapid.Int64Range(1, 3*frameSize).Draw(t, "length")
			places = append(places, disk.Extent{Offset: offset, Length: length})
			copy(want[offset:], source[offset:][:length])
		}
		check(t, Copy(t.Context(), places, InPlaces(bytes.NewReader(source).ReadAt), InPlaces(func(data []byte, offset int64) (int, error) { return copy(got[offset:], data), nil })))
		if !bytes.Equal(got, want) {
			t.Fatal("the copy differs")
		}
	})
}

func TestAPartOfAnAbsurdSizeIsRefused(t *testing.T) {
	w, err := newStore(t, t.TempDir(), "a").Begin(t.Context(), "huge", Options{})
	check(t, err)
	defer w.Close()
	if err := w.Save(t.Context(), "disk", 1<<62, nil, nil); err == nil {
		t.Error("it was saved")
	}
}
