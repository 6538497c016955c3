package cli

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"os"
	"testing"

	"cubby/client"
	"cubby/internal/cli/clierr"
	"cubby/internal/cli/fakeapi"
	"cubby/internal/cli/interrupt"
	"cubby/internal/cli/stdio"
)

const fakeArchive = "tar\xff\x1b[2J"

// onExport serves the volume "whole", and cuts any other short.
func (h *cliHarness) onExport() {
	h.On("GET /v1/volumes/{name}/export", func(w http.ResponseWriter, r *http.Request) {
		_, err := io.WriteString(w, fakeArchive)
		h.Must(err)
		if r.PathValue("name") != "whole" {
			w.(http.Flusher).Flush()
			panic(http.ErrAbortHandler)
		}
	})
}

func TestExportIsExactAndPrivate(t *testing.T) {
	h := newCLIHarness(t)
	h.onExport()
	h.expectOutput(0, "volume export whole -", fakeArchive)
	h.write("a.tar", "old")
	h.expectOutput(0, "volume export whole a.tar", "")
	h.expectTree(".", map[string]string{"a.tar": fakeArchive})
	if info, err := os.Stat("a.tar"); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("got %v, %v", info, err)
	}
}

func TestExportCompressesByName(t *testing.T) {
	h := newCLIHarness(t)
	h.onExport()
	for _, name := range []string{"a.tar.gz", "a.tgz"} {
		h.expectOutput(0, "volume export whole "+name, "")
		packed, err := os.ReadFile(name)
		h.Must(err)
		unpacker, err := gzip.NewReader(bytes.NewReader(packed))
		if err != nil {
			t.Fatal(err)
		}
		if archive, err := io.ReadAll(unpacker); err != nil || string(archive) != fakeArchive {
			t.Errorf("%s holds %q, %v", name, archive, err)
		}
	}
}

func TestFailedExportChangesNothing(t *testing.T) {
	h := newCLIHarness(t)
	h.onExport()
	h.On("GET /v1/volumes/gone/export", fakeapi.Refuse(http.StatusNotFound, client.CodeVolumeNotFound, "no such volume"))
	h.write("old.tar", "old")
	for _, name := range []string{"old.tar", "new.tar", "new.tgz"} {
		h.expect(h.expectOutput(int(clierr.ExitFailure), "volume export v "+name, ""), "was cut")
		h.expect(h.expectOutput(int(clierr.ExitFailure), "volume export gone "+name, ""), "no such volume")
	}
	h.expectTree(".", map[string]string{"old.tar": "old"})
	h.expect(h.expectOutput(int(clierr.ExitFailure), "volume export v -", fakeArchive), "was cut")
}

func TestExportRefusesATerminal(t *testing.T) {
	h := newCLIHarness(t)
	h.onExport()
	tty, _ := openPseudoTerminal(h)
	for _, target := range []string{"-", tty.Name()} {
		var stderr bytes.Buffer
		cubby := &app{Streams: &stdio.Streams{Stdout: interrupt.NewWriter(t.Context(), tty), Stderr: &stderr}}
		if code := cubby.execute(t.Context(), []string{"volume", "export", "whole", target}); code != int(clierr.ExitFailure) {
			t.Errorf("%s: exit code %d", target, code)
		}
		h.expect(stderr.String(), "not for a terminal")
	}
}
