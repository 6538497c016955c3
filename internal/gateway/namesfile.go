package gateway

import (
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"strings"
)

// NamesFile is the file in a gateway's state folder that maps stand-in addresses
// to names. It appears at the first lookup, and may be copied at any moment.
// Guests cache answers, so it belongs with any snapshot of the guest's memory.
const NamesFile = "gateway-names"

const namesHeader = "cubby names 1\n"

// namesFile is a header and then lines of "address name", of which the later wins.
// It is never synced: a guest does not outlive the host's page cache.
type namesFile struct {
	path  string
	lines int
	// appendable means that the file exists, has our header, and ends in a whole line.
	appendable bool
}

func (f *namesFile) read() ([]standIn, error) {
	content, err := os.ReadFile(f.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	body, ok := strings.CutPrefix(string(content), namesHeader)
	if !ok {
		return nil, fmt.Errorf("%s is not in a known format", f.path)
	}
	var saved []standIn
	f.appendable = true
	for line := range strings.Lines(body) {
		f.lines++
		// A torn line could name another host: shop.example.co for shop.example.com.
		line, f.appendable = strings.CutSuffix(line, "\n")
		addrText, name, _ := strings.Cut(line, " ")
		addr, err := netip.ParseAddr(addrText)
		if f.appendable && err == nil && standInRange.Contains(addr) && isHostName(name) {
			saved = append(saved, standIn{addr, strings.Clone(name)})
		}
	}
	return saved, nil
}

func (f *namesFile) append(added standIn) error {
	file, err := os.OpenFile(f.path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	f.lines++
	_, err = file.Write(added.appendLine(nil))
	return errors.Join(err, file.Close())
}

func (f *namesFile) rewrite(all []standIn) error {
	content := []byte(namesHeader)
	for _, each := range all {
		content = each.appendLine(content)
	}
	draft := f.path + ".new"
	if err := os.WriteFile(draft, content, 0o600); err != nil {
		return err
	}
	f.lines, f.appendable = len(all), true
	return os.Rename(draft, f.path)
}

func (s standIn) appendLine(content []byte) []byte {
	return fmt.Appendf(content, "%s %s\n", s.addr, s.name)
}
