package chunkstore

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"cubby/internal/sys/seal"
)

// FuzzObjects overwrites part of a manifest or a chunk. A fetch must then give the original file, or ErrDamaged.
func FuzzObjects(f *testing.F) {
	f.Add([]byte("content"), true, uint16(0), []byte{})
	f.Add(append(make([]byte, pageSize+1), "after a hole"...), false, uint16(9), []byte{})
	f.Add([]byte("content"), true, uint16(30), []byte("x"))
	f.Add([]byte("content"), false, uint16(0), bytes.Repeat([]byte("x"), 99))
	key := must(seal.Parse([]byte(strings.Repeat("k", 32))))
	f.Fuzz(func(t *testing.T, content []byte, inManifest bool, at uint16, damage []byte) {
		v, ctx := &Store{Objects: &memory{}, Key: key, Room: func(int64) error { return nil }}, t.Context()
		p := piece{Object: v.hashOf(content) + ".a"}
		check(t, v.putChunk(ctx, p, content))
		check(t, v.Objects.Put(ctx, backupName, must(v.packManifest(backupName, []entry{{Path: "file", Mode: 0o600, Size: int64(len(content)), Pieces: []piece{p}}}))))
		name := chunkFolder + p.Object
		if inManifest {
			name = backupName
		}
		was := must(v.Objects.Get(ctx, name))
		start := int(at) % (len(was) + 1)
		now := slices.Concat(was[:start], damage, was[min(len(was), start+len(damage)):])
		check(t, v.Objects.Put(ctx, name, now))

		path := filepath.Join(t.TempDir(), "file")
		entries, err := v.lastBackup(ctx)
		if err == nil {
			err = v.fetchFile(ctx, entries[0], path, "")
		}
		if !bytes.Equal(was, now) {
			if !errors.Is(err, ErrDamaged) {
				t.Errorf("after damage to %s: %v", name, err)
			}
		} else if check(t, err); !bytes.Equal(must(os.ReadFile(path)), content) {
			t.Error("the file has changed")
		}
	})
}
