package gateway

import (
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"
	"testing"
)

// namesHeader starts a file of version 1, which is in the clear.
const namesHeader = "cubby names 1\n"

func openNames(stateDir string, limit int) *nameTable {
	return newNameTable(stateDir, stateKey, limit, slog.New(slog.DiscardHandler))
}

// expectName takes "" to mean that addr has no name.
func expectName(t *testing.T, table *nameTable, addr netip.Addr, want string) {
	t.Helper()
	if got, known := table.nameOf(addr); got != want || known != (want != "") {
		t.Fatalf("%s is %q, want %q", addr, got, want)
	}
}

func stateDirWith(t *testing.T, content string) string {
	stateDir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(stateDir, NamesFile), []byte(content), 0o600))
	return stateDir
}

func TestNamesFileAppearsWithTheFirstName(t *testing.T) {
	stateDir := t.TempDir()
	table := openNames(stateDir, 8)
	expectName(t, table, standInAt(1), "")
	if files := must(os.ReadDir(stateDir)); len(files) != 0 {
		t.Fatalf("found %v", files)
	}
	addr := table.addressOf("shop.example")
	expectName(t, openNames(stateDir, 8), addr, "shop.example")
}

func TestAnotherTablesStandInIsUnknownNotWrong(t *testing.T) {
	parent, fork := openNames("", 8), openNames("", 8)
	cached := parent.addressOf("shop.example")
	fork.addressOf("other.example")
	expectName(t, fork, cached, "")
	fork.addressOf("shop.example")
	expectName(t, fork, cached, "shop.example")
}

func TestCollidingNamesKeepTheirOwnAddresses(t *testing.T) {
	wanted := openNames("", 8).addressOf("shop.example")
	table := openNames(stateDirWith(t, namesHeader+wanted.String()+" first.example\n"), 8)
	expectName(t, table, table.addressOf("shop.example"), "shop.example")
	expectName(t, table, wanted, "first.example")
}

func TestFullTableForgetsTheLeastUsedAndItsFileStaysSmall(t *testing.T) {
	const limit = 4
	stateDir := t.TempDir()
	table := openNames(stateDir, limit)
	busy, idle := table.addressOf("busy.example"), table.addressOf("idle.example")
	var newest netip.Addr
	for i := range 100 {
		newest = table.addressOf(fmt.Sprintf("n%d.example", i))
		expectName(t, table, busy, "busy.example")
	}
	expectName(t, table, idle, "")
	if lines := len(must(newNamesFile(stateDir, stateKey).read())); lines > 2*limit {
		t.Errorf("the file has %d lines", lines)
	}
	expectName(t, openNames(stateDir, limit), newest, "n99.example")
}

func TestNamesFileTornAtAnyByte(t *testing.T) {
	const first, second = namesHeader + "240.0.0.1 a.example\n", "240.0.0.2 shop.example.com\n"
	for size := range len(first + second) {
		stateDir := stateDirWith(t, (first + second)[:size])
		added := openNames(stateDir, 8).addressOf("new.example")
		table := openNames(stateDir, 8)
		expectName(t, table, added, "new.example")
		expectName(t, table, standInAt(2), "")
		if size >= len(first) {
			expectName(t, table, standInAt(1), "a.example")
		}
	}
}

func TestNamesFileOfAnotherVersionIsNotGuessedAt(t *testing.T) {
	expectName(t, openNames(stateDirWith(t, "cubby names 3\n240.0.0.1 a.example\n"), 8), standInAt(1), "")
}

func TestNamesWorkWhenTheyCannotBeSaved(t *testing.T) {
	table := openNames(filepath.Join(t.TempDir(), "missing"), 8)
	for _, name := range []string{"a.example", "b.example"} {
		expectName(t, table, table.addressOf(name), name)
	}
}

func FuzzNamesFile(f *testing.F) {
	f.Add(namesHeader + "240.0.0.1 a.example\n240.0.0.1 b.example\n240.0.0.2 b.example\n240.0.0.3 c.exa")
	f.Add(namesHeader + "127.0.0.1 a.example\n240.0.0.1 127.1\n\x00\x00\n")
	f.Add("")
	sealed := newNamesFile("", stateKey).file
	f.Add(sealed.header(sealedVersion) + sealed.record([]string{"240.0.0.1 a.example", "240.0.0.2 b.example"}) + "AQ==\n")
	f.Fuzz(func(t *testing.T, content string) {
		const limit = 3
		stateDir := stateDirWith(t, content)
		added := openNames(stateDir, limit).addressOf("new.example")
		table := openNames(stateDir, limit)
		expectName(t, table, added, "new.example")
		if len(table.byName) > limit || len(table.byAddr) != len(table.byName) {
			t.Fatalf("%d names have %d addresses", len(table.byName), len(table.byAddr))
		}
		for addr, element := range table.byAddr {
			if name := element.Value.(standIn).name; !standInRange.Contains(addr) || !isHostName(name) || table.byName[name] != element {
				t.Fatalf("%s is %q", addr, name)
			}
		}
	})
}
