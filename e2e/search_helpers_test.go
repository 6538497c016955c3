package e2e

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cubby/e2e/fixture"
)

// recordsAndLog returns the server's database files and its log, by name.
func (s *server) recordsAndLog(t *testing.T) map[string]string {
	t.Helper()
	files := map[string]string{"log": s.Log()}
	for _, path := range must(filepath.Glob(filepath.Join(s.DataDir(), "cubby.db*")))(t) {
		files[filepath.Base(path)] = readFile(t, path)
	}
	if !strings.Contains(files["cubby.db"]+files["cubby.db-wal"], "CREATE TABLE secrets") {
		t.Fatal("the database cannot be searched")
	}
	return files
}

func wantNoneHas(t *testing.T, files map[string]string, secret string) {
	t.Helper()
	for name, content := range files {
		if strings.Contains(content, secret) {
			t.Errorf("the secret is in %s", name)
		}
	}
}

// findInMachine reports for each text whether it is in the memory of a sandbox's processes on the host, and so
// of its guest. It pauses the sandbox, and leaves it paused.
func (s *server) findInMachine(b box, texts ...string) []bool {
	t, id := b.t, b.ID
	t.Helper()
	check(t, b.c.Pause(t.Context(), id))
	found := make([]bool, len(texts))
	for _, pid := range fixture.ProcessesIn(s.MachineDir(id)) {
		eachResidentRun(t, pid, func(run []byte) {
			for i, text := range texts {
				found[i] = found[i] || bytes.Contains(run, []byte(text))
			}
		})
	}
	return found
}

// eachResidentRun calls use with each run of a process's resident pages. Reading the others would allocate gigabytes.
func eachResidentRun(t *testing.T, pid int, use func([]byte)) {
	const page, presentOrSwapped = 4096, 3 << 62
	memory, memoryErr := os.Open(fmt.Sprintf("/proc/%d/mem", pid))
	pagemap, pagemapErr := os.Open(fmt.Sprintf("/proc/%d/pagemap", pid))
	mappings, mappingsErr := os.ReadFile(fmt.Sprintf("/proc/%d/smaps", pid))
	defer memory.Close()
	defer pagemap.Close()
	if memoryErr != nil || pagemapErr != nil || mappingsErr != nil {
		t.Logf("process %d cannot be read: %v", pid, memoryErr) // the search for a text that must be there shows if that matters
		return
	}
	var start, end int64
	for line := range strings.Lines(string(mappings)) {
		var from, to, resident int64
		if _, err := fmt.Sscanf(line, "%x-%x", &from, &to); err == nil {
			start, end = from, to
		}
		if _, err := fmt.Sscanf(line, "Rss: %d", &resident); err != nil || resident == 0 {
			continue
		}
		entries := make([]byte, (end-start)/page*8+8)
		_, _ = pagemap.ReadAt(entries[:len(entries)-8], start/page*8) // what is not read counts as absent
		for first, next := int64(0), int64(0); next*8 < int64(len(entries)); next++ {
			if binary.LittleEndian.Uint64(entries[next*8:])&presentOrSwapped == 0 {
				run := make([]byte, (next-first)*page)
				size, _ := memory.ReadAt(run, start+first*page) // a device's pages cannot be read
				use(run[:size])
				first = next + 1
			}
		}
	}
}
