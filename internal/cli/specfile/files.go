package specfile

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"cubby/internal/sys/yamlfile"
)

// workspace is the folder from which a relative guest path starts.
const workspace = "/workspace"

// entry is a local file, folder or symbolic link, with the line of the spec that names it.
type entry struct {
	local string
	mode  fs.FileMode
	line  int
}

// mapping is one key of "files".
type mapping struct {
	entry
	guest string
	// contentsOnly copies what the folder holds, and leaves the mode of the guest's folder alone.
	contentsOnly bool
}

func (f *File) readTarball(current yamlfile.Field) (string, error) {
	typed, err := readWord(current, "./image.tar")
	if err != nil {
		return "", err
	}
	found, err := f.findLocal(typed)
	if err != nil {
		return "", yamlfile.ErrorAt(current.Line, "image_tarball: %v", err)
	}
	if !found.mode.IsRegular() {
		return "", yamlfile.ErrorAt(current.Line,
			"image_tarball: %s is not a file; name an archive such as docker save writes", found.local)
	}
	return found.local, nil
}

// findLocal resolves a local path of the spec. If that path is a symbolic link, it is followed.
func (f *File) findLocal(typed string) (entry, error) {
	local := strings.ReplaceAll(typed, `\`, "/") // a spec written on Windows works everywhere
	if rest, ok := strings.CutPrefix(local, "~/"); ok {
		home, err := os.UserHomeDir()
		if err != nil {
			return entry{}, fmt.Errorf("cannot expand %q (%w); write the whole path", typed, err)
		}
		local = filepath.Join(home, rest)
	}
	if !filepath.IsAbs(local) {
		local = filepath.Join(f.dir, local)
	}
	info, err := os.Stat(local)
	if errors.Is(err, fs.ErrNotExist) {
		return entry{}, fmt.Errorf("%s does not exist; local paths are relative to the spec file, and take no wildcards",
			local)
	}
	if err != nil {
		return entry{}, err
	}
	local, err = filepath.EvalSymlinks(local)
	return entry{local: local, mode: info.Mode()}, err
}

func (f *File) readFiles(current yamlfile.Field) error {
	if current.Value.Kind() != yamlfile.Map {
		return current.Mismatch("a map", `"/path/in/guest: ./local/path", one on each indented line`)
	}
	var mappings []mapping
	for _, pair := range current.Value.Fields() {
		found, err := f.readMapping(pair)
		if err != nil {
			return yamlfile.ErrorAt(pair.Line, "files: %s: %v", pair.Key, err)
		}
		mappings = append(mappings, found)
	}
	// The deeper guest path comes later, so one file can replace part of a folder.
	slices.SortStableFunc(mappings, func(a, b mapping) int { return cmp.Compare(a.guest, b.guest) })
	for i, found := range mappings {
		if i > 0 && mappings[i-1].guest == found.guest && (!found.mode.IsDir() || !mappings[i-1].mode.IsDir()) {
			return yamlfile.ErrorAt(found.line, "files: line %d already writes %s; keep one", mappings[i-1].line, found.guest)
		}
		if err := f.addTree(found); err != nil {
			return yamlfile.ErrorAt(found.line, "files: %s: %v", found.guest, err)
		}
	}
	return f.checkParents()
}

func (f *File) readMapping(pair yamlfile.Field) (mapping, error) {
	guest, typed := pair.Key, pair.Value.Text()
	if pair.Value.Kind() != yamlfile.Scalar || typed == "" {
		return mapping{}, errors.New(`expected one local file or folder; write "/path/in/guest: ./local/path"`)
	}
	if guest == "" || strings.HasPrefix(guest, "~") || strings.ContainsAny(guest, "\\\x00") {
		return mapping{}, fmt.Errorf(`not a guest path; write it with "/", either whole or relative to %s`, workspace)
	}
	found, err := f.findLocal(typed)
	if err != nil {
		return mapping{}, err
	}
	found.line = pair.Line
	into := namesFolder(guest)
	if !path.IsAbs(guest) {
		guest = path.Join(workspace, guest)
	}
	// As with rsync, "src" is the folder and "src/" is what it holds.
	typed = strings.ReplaceAll(typed, `\`, "/")
	contentsOnly := into && found.mode.IsDir() && namesFolder(typed)
	if into && !contentsOnly {
		guest = path.Join(guest, path.Base(typed))
	}
	return mapping{entry: found, guest: path.Clean(guest), contentsOnly: contentsOnly}, nil
}

func namesFolder(typed string) bool {
	_, last := path.Split(typed)
	return last == "" || last == "." || last == ".."
}

func (f *File) addTree(root mapping) error {
	return filepath.WalkDir(root.local, func(local string, item fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if item.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0 {
			return fmt.Errorf("%s is not a file, folder or symbolic link; move it away", local)
		}
		if len(f.entries) >= maxEntries {
			return fmt.Errorf("more than %d files; pack them in an archive, and unpack it in run", maxEntries)
		}
		relative, err := filepath.Rel(root.local, local)
		if err != nil {
			return err
		}
		if relative != "." || !root.contentsOnly {
			f.entries[path.Join(root.guest, filepath.ToSlash(relative))] = entry{local, item.Type(), root.line}
		}
		return nil
	})
}

func (f *File) guestPaths() []string { return slices.Sorted(maps.Keys(f.entries)) }

func (f *File) checkParents() error {
	for _, guest := range f.guestPaths() {
		for parent := path.Dir(guest); parent != "/"; parent = path.Dir(parent) {
			if above, ok := f.entries[parent]; ok && !above.mode.IsDir() {
				return yamlfile.ErrorAt(f.entries[guest].line,
					`files: %s needs %s to be a folder, but line %d writes a file there; `+
						`end a guest path with "/" to copy into it`, guest, parent, above.line)
			}
		}
	}
	return nil
}
