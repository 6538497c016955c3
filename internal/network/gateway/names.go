package gateway

import (
	"container/list"
	"crypto/sha256"
	"encoding/binary"
	"log/slog"
	"net/netip"
	"sync"

	"cubby/internal/sys/seal"
)

// standInRange is reserved, so it hides no real host, yet Linux routes it, and
// both Chromium and the Local Network Access specification count it as public.
// The specification counts the customary 198.18.0.0/15 as loopback.
// Guests in snapshots hold these addresses: the range can never change.
var standInRange = netip.MustParsePrefix("240.0.0.0/5")

// A standIn is the address that the guest is given for a name.
type standIn struct {
	addr netip.Addr
	name string
}

// nameTable gives each name its own stand-in address. When it is full, it
// forgets the name that has gone unused for longest.
type nameTable struct {
	limit  int
	logger *slog.Logger

	mu     sync.Mutex
	file   *namesFile // nil if the table lives in memory only
	byName map[string]*list.Element
	byAddr map[netip.Addr]*list.Element
	byUse  list.List // of standIn, least recently used first
}

func newNameTable(stateDir string, key seal.Key, limit int, logger *slog.Logger) *nameTable {
	table := &nameTable{limit: limit, logger: logger}
	if stateDir != "" {
		table.file = newNamesFile(stateDir, key)
	}
	return table
}

// addressOf returns the stand-in for a canonical name, making one if need be.
func (t *nameTable) addressOf(name string) netip.Addr {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.load()
	if known, ok := t.byName[name]; ok {
		t.byUse.MoveToBack(known)
		return known.Value.(standIn).addr
	}
	// The address is derived from the name. So an address that the guest cached
	// under another table is unknown here, rather than some other site's.
	digest := sha256.Sum256([]byte(name))
	offset := binary.BigEndian.Uint32(digest[:])
	for t.byAddr[standInAt(offset)] != nil {
		offset++
	}
	added := standIn{standInAt(offset), name}
	t.insert(added)
	t.save(added)
	return added.addr
}

func standInAt(offset uint32) netip.Addr {
	bytes := standInRange.Addr().As4()
	hostMask := ^uint32(0) >> standInRange.Bits()
	binary.BigEndian.PutUint32(bytes[:], binary.BigEndian.Uint32(bytes[:])|offset&hostMask)
	return netip.AddrFrom4(bytes)
}

func (t *nameTable) nameOf(addr netip.Addr) (string, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.load()
	known, ok := t.byAddr[addr]
	if !ok {
		return "", false
	}
	t.byUse.MoveToBack(known)
	return known.Value.(standIn).name, true
}

func (t *nameTable) insert(added standIn) {
	t.remove(t.byName[added.name])
	t.remove(t.byAddr[added.addr])
	if t.byUse.Len() >= t.limit {
		t.remove(t.byUse.Front())
	}
	element := t.byUse.PushBack(added)
	t.byName[added.name], t.byAddr[added.addr] = element, element
}

func (t *nameTable) remove(element *list.Element) {
	if element != nil {
		removed := t.byUse.Remove(element).(standIn)
		delete(t.byName, removed.name)
		delete(t.byAddr, removed.addr)
	}
}

// load reads the file on first use, which keeps that work out of Attach.
func (t *nameTable) load() {
	if t.byName != nil {
		return
	}
	t.byName, t.byAddr = map[string]*list.Element{}, map[netip.Addr]*list.Element{}
	if t.file == nil {
		return
	}
	saved, err := t.file.read()
	if err != nil {
		t.logger.Warn("cannot read a sandbox's stand-in addresses; its guest must look names up again", "error", err)
	}
	for _, each := range saved {
		t.insert(each)
	}
}

// save writes a new name to the file. It never fails the lookup: a full disk should not take the network with it.
func (t *nameTable) save(added standIn) {
	if t.file == nil {
		return
	}
	canAppend := t.file.appendable && t.file.lines < 2*t.limit
	if canAppend && t.file.append(added) == nil {
		return
	}
	all := make([]standIn, 0, t.byUse.Len())
	for element := t.byUse.Front(); element != nil; element = element.Next() {
		all = append(all, element.Value.(standIn))
	}
	if err := t.file.rewrite(all); err != nil {
		t.logger.Warn("cannot save a sandbox's stand-in addresses; new ones will not survive a restart", "error", err)
		t.file = nil
	}
}
