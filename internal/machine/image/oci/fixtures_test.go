package oci

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"cubby/internal/core"
)

const testLimit = 8 << 20

func must[T any](v T, err error) T {
	check(err)
	return v
}

// check is for set-up that cannot fail on a working machine.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

// item is a tar entry.
type item struct {
	tar.Header
	body string
}

func file(name, body string) item {
	return item{tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: 0o644, Size: int64(len(body))}, body}
}

func dir(name string, mode int64) item {
	return item{Header: tar.Header{Typeflag: tar.TypeDir, Name: name + "/", Mode: mode}}
}

func symlink(name, target string) item {
	return item{Header: tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target}}
}

func hardLink(name, target string) item {
	return item{Header: tar.Header{Typeflag: tar.TypeLink, Name: name, Linkname: target}}
}

func pack(items ...item) []byte {
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	for _, next := range items {
		check(archive.WriteHeader(&next.Header))
		must(io.WriteString(archive, next.body))
	}
	check(archive.Close())
	return packed.Bytes()
}

func unpack(packed []byte) []item {
	var items []item
	for archive := tar.NewReader(bytes.NewReader(packed)); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return items
		}
		check(err)
		items = append(items, item{*header, string(must(io.ReadAll(archive)))})
	}
}

func (i item) String() string {
	switch i.Typeflag {
	case tar.TypeDir:
		return fmt.Sprintf("%s %o", i.Name, i.Mode)
	case tar.TypeSymlink:
		return i.Name + " -> " + i.Linkname
	case tar.TypeLink:
		return i.Name + " == " + i.Linkname
	}
	return i.Name + ": " + i.body
}

func gzipped(data []byte) []byte {
	var out bytes.Buffer
	writer := gzip.NewWriter(&out)
	must(writer.Write(data))
	check(writer.Close())
	return out.Bytes()
}

func asJSON(v any) string { return string(must(json.Marshal(v))) }

// layered is an image of uncompressed layers with no digests to check.
func layered(layers ...[]item) *Image {
	image := &Image{}
	for _, items := range layers {
		open := func(context.Context) (io.ReadCloser, error) {
			return io.NopCloser(bytes.NewReader(pack(items...))), nil
		}
		image.layers = append(image.layers, layer{open: open})
	}
	return image
}

func buildImage(architecture string, layers ...[]item) v1.Image {
	image := must(mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: architecture, Config: v1.Config{Env: []string{"PATH=/bin", "OPTS=a=b"}},
	}))
	for _, items := range layers {
		open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(pack(items...))), nil }
		image = must(mutate.AppendLayers(image, must(tarball.LayerFromOpener(open))))
	}
	return image
}

// sampleImage flattens to sampleRoot(architecture).
func sampleImage(architecture string) v1.Image {
	return buildImage(architecture,
		[]item{dir("etc", 0o750), file("etc/old", "old")},
		[]item{file("etc/.wh.old", ""), file("etc/arch", architecture)})
}

func sampleRoot(architecture string) []string {
	return []string{"etc/ 750", "etc/arch: " + architecture}
}

func indexOf(images map[string]v1.Image) v1.ImageIndex {
	var index v1.ImageIndex = empty.Index
	for platform, image := range images {
		descriptor := v1.Descriptor{Platform: must(v1.ParsePlatform(platform))}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: descriptor})
	}
	return index
}

func multiPlatform() v1.ImageIndex {
	return indexOf(map[string]v1.Image{
		"linux/arm64": sampleImage("arm64"), "linux/amd64": sampleImage("amd64"),
		"linux/amd64/v3":  buildImage("amd64", []item{file("v3", "")}),
		"unknown/unknown": buildImage("unknown", []item{file("attestation", "")}),
	})
}

func flatten(t testing.TB, image *Image) ([]byte, error) {
	var root bytes.Buffer
	err := image.WriteRoot(t.Context(), &root, testLimit)
	return root.Bytes(), errors.Join(err, image.Close())
}

func openAndFlatten(t testing.TB, archive []byte) ([]byte, error) {
	scratchDir := t.TempDir()
	path := filepath.Join(scratchDir, "upload")
	check(os.WriteFile(path, archive, 0o600))
	image, err := Open(path, scratchDir)
	if left := must(os.ReadDir(scratchDir)); len(left) != 1 {
		t.Errorf("the scratch folder holds %v", left)
	}
	if err != nil {
		return nil, err
	}
	return flatten(t, image)
}

func wantRoot(t *testing.T, root []byte, err error, want ...string) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, next := range unpack(root) {
		got = append(got, next.String())
	}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func wantError(t *testing.T, err error, code core.Code, text string) {
	t.Helper()
	if err == nil || core.CodeOf(err) != code || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v (%s), want %q (%s)", err, core.CodeOf(err), text, code)
	}
}

// run returns a program's output, and skips the test if it is not installed.
func run(t *testing.T, input []byte, program string, args ...string) []byte {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil {
		t.Skipf("%s is not installed", program)
	}
	var complaints bytes.Buffer
	command := exec.CommandContext(t.Context(), path, args...)
	command.Stdin, command.Stderr = bytes.NewReader(input), &complaints
	output, err := command.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", program, err, output, &complaints)
	}
	return output
}
