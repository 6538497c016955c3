package oci

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/klauspost/compress/zstd"

	"cubby/internal/core"
)

func craneArchive(images ...v1.Image) []byte {
	tagged := map[name.Reference]v1.Image{}
	for i, image := range images {
		tagged[must(name.NewTag(fmt.Sprint("app:", i)))] = image
	}
	var packed bytes.Buffer
	check(tarball.MultiRefWrite(tagged, &packed))
	return packed.Bytes()
}

// oldDockerArchive has a folder for each layer, and its last layer twice, as a symbolic link.
func oldDockerArchive(image v1.Image) []byte {
	var items []item
	var names []string
	for _, next := range must(image.Layers()) {
		names = append(names, must(next.DiffID()).Hex+"/layer.tar")
		items = append(items, file(names[len(names)-1], string(must(io.ReadAll(must(next.Uncompressed()))))))
	}
	again := strings.Repeat("0", 64) + "/layer.tar"
	settings := must(image.ConfigFile())
	settings.RootFS.DiffIDs = append(settings.RootFS.DiffIDs, settings.RootFS.DiffIDs[len(names)-1])
	return pack(append(items,
		symlink(again, "../"+names[len(names)-1]), file("config.json", asJSON(settings)),
		file("manifest.json", asJSON([]tarball.Descriptor{{Config: "config.json", Layers: append(names, again)}})))...)
}

func layoutOf(t testing.TB, entries ...mutate.Appendable) []item {
	var index v1.ImageIndex = empty.Index
	for _, entry := range entries {
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: entry})
	}
	folder := t.TempDir()
	must(layout.Write(folder, index))
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	check(archive.AddFS(os.DirFS(folder)))
	check(archive.Close())
	return unpack(packed.Bytes())
}

func without(items []item, digest v1.Hash) []item {
	return slices.DeleteFunc(items, func(next item) bool { return path.Base(next.Name) == digest.Hex })
}

func savedManifest(image v1.Image) item {
	saved := tarball.Descriptor{Config: "blobs/sha256/" + must(image.ConfigName()).Hex}
	for _, next := range must(image.Layers()) {
		saved.Layers = append(saved.Layers, "blobs/sha256/"+must(next.Digest()).Hex)
	}
	return file("manifest.json", asJSON([]tarball.Descriptor{saved}))
}

func goodArchives(t testing.TB) map[string][]byte {
	amd64, arm64 := sampleImage("amd64"), sampleImage("arm64")
	return map[string][]byte{
		"root file system":          pack(dir(".", 0o755), dir("./etc", 0o750), file("./etc/arch", "amd64")),
		"crane":                     craneArchive(amd64),
		"old docker save":           oldDockerArchive(amd64),
		"new docker save":           pack(append(layoutOf(t, amd64), savedManifest(amd64))...),
		"docker save on an ARM Mac": pack(append(layoutOf(t, multiPlatform()), savedManifest(arm64))...),
		"OCI layout":                pack(layoutOf(t, amd64)...),
		"one image, two tags":       pack(layoutOf(t, amd64, amd64)...),
		"two platforms, unlabelled": pack(layoutOf(t, arm64, amd64)...),
		"nested index":              pack(layoutOf(t, multiPlatform())...),
		"other platforms left out":  pack(without(layoutOf(t, multiPlatform()), must(arm64.Digest()))...),
	}
}

func TestOpenReadsEveryLayout(t *testing.T) {
	encoder := must(zstd.NewWriter(nil))
	for compression, compress := range map[string]func(*testing.T, []byte) []byte{
		"plain": func(_ *testing.T, data []byte) []byte { return data },
		"gzip":  func(_ *testing.T, data []byte) []byte { return gzipped(data) },
		"zstd":  func(_ *testing.T, data []byte) []byte { return encoder.EncodeAll(data, nil) },
		"bzip2": func(t *testing.T, data []byte) []byte { return run(t, data, "bzip2") },
	} {
		for layout, archive := range goodArchives(t) {
			t.Run(layout+"/"+compression, func(t *testing.T) {
				root, err := openAndFlatten(t, compress(t, archive))
				wantRoot(t, root, err, sampleRoot("amd64")...)
			})
		}
	}
}

func TestOpenNamesWhatIsWrong(t *testing.T) {
	amd64, arm64 := sampleImage("amd64"), sampleImage("arm64")
	other := buildImage("amd64", []item{file("other", "")})
	chart := mutate.ConfigMediaType(amd64, "application/vnd.cncf.helm.config.v1+json")
	for _, test := range []struct {
		want    string
		archive []byte
	}{
		{"not an image", nil},
		{"not a tar archive", []byte("FROM debian\n")},
		{"not a tar archive", gzipped(bytes.Repeat([]byte("text"), 1000))},
		{"bin, etc or usr at its top", pack(file("rootfs/etc/passwd", ""))},
		{"holds no container image", pack(layoutOf(t, chart)...)},
		{"has no layers", pack(layoutOf(t, buildImage("amd64"))...)},
		{"malformed", pack(append(layoutOf(t, amd64), file("index.json", "{"))...)},
		{"run xz -d", []byte("\xfd7zXZ\x00\x00\x04")},
		{`wrong architecture: the image is for "linux/arm64"`, craneArchive(arm64)},
		{`wrong architecture: the image is for "linux/arm64"`, pack(without(without(
			layoutOf(t, multiPlatform()), must(amd64.Digest())), must(buildImage("amd64", []item{file("v3", "")}).Digest()))...)},
		{"several images", craneArchive(amd64, other)},
		{"several images", pack(layoutOf(t, amd64, other)...)},
		{"the archive lacks", pack(without(layoutOf(t, amd64), must(must(amd64.Layers())[0].Digest()))...)},
		{"layer 1 does not match its digest", bytes.Replace(oldDockerArchive(amd64), []byte("\x00old\x00"), []byte("\x00odd\x00"), 1)},
	} {
		_, err := openAndFlatten(t, test.archive)
		wantError(t, err, core.CodeInvalid, test.want)
	}
}

func TestTruncationIsNoticedAnywhere(t *testing.T) {
	for _, layout := range []string{"root file system", "old docker save", "nested index"} {
		archive := goodArchives(t)[layout]
		for end := 2 * tarBlock; end < len(archive)-5*tarBlock/2; end += tarBlock * 3 / 2 {
			if root, err := openAndFlatten(t, archive[:end]); err == nil {
				wantRoot(t, root, err, sampleRoot("amd64")...) // only what is not needed was lost
			} else if !strings.Contains(err.Error(), "not an image") {
				wantError(t, err, core.CodeInvalid, "truncated")
			}
		}
		compressed := gzipped(archive)
		_, err := openAndFlatten(t, compressed[:len(compressed)-4])
		wantError(t, err, core.CodeInvalid, "truncated")
	}
}

func FuzzOpen(f *testing.F) {
	archives := goodArchives(f)
	f.Add(archives["old docker save"])
	f.Add(archives["OCI layout"])
	f.Add(gzipped(archives["root file system"]))
	f.Add(pack(symlink("bin", "usr/bin"), file("bin/sh", "#!"), hardLink("a", "bin/sh"), file("usr/.wh..wh..opq", "")))
	f.Fuzz(func(t *testing.T, archive []byte) {
		root, err := openAndFlatten(t, archive)
		if err != nil {
			if code := core.CodeOf(err); code != core.CodeInvalid && code != core.CodeTooLarge {
				t.Fatalf("got %v (%s)", err, code)
			}
			return
		}
		kinds := map[string]byte{".": tar.TypeDir}
		for _, next := range unpack(root) {
			name := path.Clean(next.Name)
			if kinds[name] != 0 || kinds[path.Dir(name)] != tar.TypeDir || !filepath.IsLocal(name) {
				t.Fatalf("%q is repeated, early or outside the root", name)
			}
			kinds[name] = next.Typeflag
		}
		toExt4(t, root)
	})
}
