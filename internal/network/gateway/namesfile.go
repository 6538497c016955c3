package gateway

import (
	"errors"
	"io/fs"
	"net/netip"
	"path/filepath"
	"strings"

	"cubby/internal/sys/seal"
)

// NamesFile is the file in a gateway's state folder that maps stand-in addresses
// to names. It appears at the first lookup, and may be copied at any moment.
// Guests cache answers, so it belongs with any snapshot of the guest's memory.
const NamesFile = "gateway-names"

// namesFile has lines of "address name". A later line replaces an earlier line for the same address or name.
type namesFile struct {
	file  stateFile
	lines int
	// appendable means that the file exists, and is whole.
	appendable bool
}

func newNamesFile(stateDir string, key seal.Key) *namesFile {
	return &namesFile{file: stateFile{path: filepath.Join(stateDir, NamesFile), kind: "names", key: key}}
}

// read returns what it could read, even with an error.
func (f *namesFile) read() ([]standIn, error) {
	lines, err := f.file.read()
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	f.lines = len(lines)
	f.appendable = err == nil
	var saved []standIn
	for _, line := range lines {
		addrText, name, _ := strings.Cut(line, " ")
		if addr, err := netip.ParseAddr(addrText); err == nil && standInRange.Contains(addr) && isHostName(name) {
			saved = append(saved, standIn{addr, strings.Clone(name)})
		}
	}
	return saved, err
}

func (f *namesFile) append(added standIn) error {
	f.lines++
	return f.file.append([]string{added.line()})
}

func (f *namesFile) rewrite(all []standIn) error {
	lines := make([]string, len(all))
	for i, each := range all {
		lines[i] = each.line()
	}
	f.lines = len(all)
	f.appendable = true
	return f.file.rewrite(lines)
}

func (s standIn) line() string { return s.addr.String() + " " + s.name }
