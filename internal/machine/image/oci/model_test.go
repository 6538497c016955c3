package oci

import (
	"archive/tar"
	"flag"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	_ "cubby/e2e/fixture/seeded"
)

func TestMain(m *testing.M) {
	// The command line is parsed later, and overrides it.
	check(flag.Set("rapid.checks", "1000"))
	os.Exit(m.Run())
}

// model is layering done the slow and plain way, on a flat map of absolute paths.
type model struct {
	files map[string]*item
	fresh map[string]bool // written by this layer, or above something that was
}

func (m *model) set(name string, next *item) {
	if old := m.files[name]; old == nil || old.Typeflag != tar.TypeDir || next.Typeflag != tar.TypeDir {
		maps.DeleteFunc(m.files, func(other string, _ *item) bool { return strings.HasPrefix(other, name+"/") })
	}
	m.files[name] = next
	for ; name != "/"; name = path.Dir(name) {
		m.fresh[name] = true
	}
}

// resolve returns "" for a folder that is missing, and false for a loop.
func (m *model) resolve(from, name string, create bool, hops *int) (string, bool) {
	if path.IsAbs(name) {
		from = "/"
	}
	for element := range strings.SplitSeq(name, "/") {
		next := path.Join(from, element)
		switch found := m.files[next]; {
		case next == "/" || found != nil && found.Typeflag == tar.TypeDir:
		case found != nil && found.Typeflag == tar.TypeSymlink:
			if *hops++; *hops > maxSymlinkHops {
				return "", false
			}
			var ok bool
			if next, ok = m.resolve(from, found.Linkname, create, hops); next == "" {
				return "", ok
			}
		case create:
			m.set(next, new(dir("", 0o755)))
		default:
			return "", true
		}
		from = next
	}
	return from, true
}

// apply reports false for an entry that must be refused.
func (m *model) apply(next *item) bool {
	folder, base := path.Split(path.Clean(next.Name))
	hidden, isWhiteout := strings.CutPrefix(base, whiteoutPrefix)
	if next.Typeflag == tar.TypeLink {
		targetFolder, _ := m.resolve("/", path.Dir(next.Linkname), false, new(0)) // a loop gives "", which finds nothing
		if next = m.files[path.Join(targetFolder, path.Base(next.Linkname))]; next == nil || next.Typeflag == tar.TypeDir {
			return false
		}
	}
	folder, ok := m.resolve("/", folder, !isWhiteout, new(0))
	if folder == "" {
		return ok
	}
	if !isWhiteout {
		m.set(path.Join(folder, base), next)
		return true
	}
	if base == opaqueMarker {
		hidden = ""
	}
	prefix := strings.TrimSuffix(path.Join(folder, hidden), "/") + "/"
	maps.DeleteFunc(m.files, func(name string, _ *item) bool {
		return strings.HasPrefix(name+"/", prefix) && !m.fresh[name] && name != folder
	})
	return true
}

func (m *model) listing() []string {
	var lines []string
	firstNames := map[*item]string{}
	for _, name := range slices.Sorted(maps.Keys(m.files)) {
		shown := *m.files[name]
		if first, seen := firstNames[m.files[name]]; seen {
			shown = hardLink("", first)
		} else {
			firstNames[m.files[name]] = name[1:]
		}
		if shown.Name = name[1:]; shown.Typeflag == tar.TypeDir {
			shown.Name += "/"
		}
		lines = append(lines, shown.String())
	}
	return lines
}

func drawEntry(t *rapid.T, earlierFiles []string) item {
	pathOf := func(elements ...string) string {
		return strings.Join(rapid.SliceOfN(rapid.SampledFrom(elements), 1, 3).Draw(t, "path"), "/")
	}
	name := pathOf("a", "b", "c")
	switch kind := rapid.SampledFrom([]string{"file", "file", "dir", "symlink", "link", "whiteout", "opaque"}).Draw(t, "kind"); {
	case kind == "dir":
		return dir(name, rapid.Int64Range(0, 0o7777).Draw(t, "mode"))
	case kind == "symlink":
		return symlink(name, rapid.SampledFrom([]string{"", "/", "../", "../../"}).Draw(t, "start")+pathOf("a", "b", "c"))
	case kind == "link" && len(earlierFiles) > 0:
		return hardLink(name, rapid.SampledFrom(earlierFiles).Draw(t, "target"))
	case kind == "whiteout":
		return file(path.Join(path.Dir(name), whiteoutPrefix+path.Base(name)), "")
	case kind == "opaque":
		return file(path.Join(path.Dir(name), opaqueMarker), "")
	}
	return file(name, fmt.Sprint("content ", len(earlierFiles)))
}

func TestLayeringMatchesTheModel(outer *testing.T) {
	rapid.Check(outer, func(t *rapid.T) {
		expected, valid := &model{files: map[string]*item{}}, true
		layers := make([][]item, rapid.IntRange(1, 4).Draw(t, "layers"))
		var files []string
		for i := range layers {
			expected.fresh = map[string]bool{}
			for range rapid.IntRange(0, 8).Draw(t, "entries") {
				next := drawEntry(t, files)
				if next.body != "" {
					files = append(files, next.Name)
				}
				layers[i] = append(layers[i], next)
				valid = valid && expected.apply(&next)
			}
		}
		root, err := flatten(outer, layered(layers...))
		if (err == nil) != valid {
			t.Fatalf("%q: got %v, and the model says valid is %t", layers, err, valid)
		}
		if got, want := fmt.Sprint(unpack(root)), fmt.Sprint(expected.listing()); valid && got != want {
			t.Fatalf("%q:\ngot  %s\nwant %s", layers, got, want)
		}
	})
}
