package server

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cubby/internal/core"
	"cubby/internal/machine"
)

// giving is a fake driver that only reports an isolation.
type giving struct {
	machine.Driver
	isolation core.Isolation
}

func (g giving) Probe(context.Context, string) (machine.Info, error) {
	return machine.Info{Isolation: g.isolation, Note: "a cause; a remedy"}, nil
}

func writeFiles(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	for name, content := range files {
		path := filepath.Join(dir, name)
		check(t, os.MkdirAll(filepath.Dir(path), 0o700))
		check(t, os.WriteFile(path, []byte(content), 0o600))
	}
}

// openOn opens a data folder's records on a host that gives an isolation.
func openOn(t *testing.T, config, data string, isolation core.Isolation, flags ...string) (*server, error) {
	t.Helper()
	settings := must(resolve(config, "", append(flags, "--data-dir", data)...))
	s := &server{settings: settings, inputs: inputs{logger: slog.New(slog.DiscardHandler), driver: giving{isolation: isolation}}}
	t.Cleanup(func() { check(t, s.closeRecords()) })
	return s, s.openRecords(t.Context())
}

// folderWithImage has an image, so that a host with KVM is probed too.
func folderWithImage(t *testing.T) string {
	data := t.TempDir()
	writeFiles(t, filepath.Join(data, "images", "one"), map[string]string{"image.json": `{"version": 1}`, "root.ext4": "", "vmlinux": ""})
	if (&Settings{DataDir: data, CacheDir: data}).findKernel() == "" {
		t.Fatal("the folder's image is not found")
	}
	return data
}

func TestAFolderDoesNotStartWeakerThanItsTemplatesWereBaked(t *testing.T) {
	const (
		firecracker = `{"version": 1, "driver": "firecracker"}`
		qemuOnKVM   = `{"version": 1, "driver": "qemu", "kvm": true}`
		emulated    = `{"version": 1, "driver": "qemu", "kvm": false}`
		gvisor      = `{"version": 1, "driver": "gvisor"}`
	)
	for _, test := range []struct {
		baked          string
		gives          core.Isolation
		flags, refusal string
	}{
		{firecracker, core.KVM, "--driver qemu", ""},
		{firecracker, core.GVisor, "", "once with --min-isolation gvisor"},
		{firecracker, core.GVisor, "--min-isolation kvm", "once with --min-isolation gvisor"},
		{firecracker, core.GVisor, "--min-isolation gvisor", ""},
		{firecracker, core.GVisor, "--driver gvisor", ""},
		{qemuOnKVM, core.Emulated, "--driver qemu", "has run with isolation kvm"},
		{qemuOnKVM, core.Emulated, "--min-isolation gvisor", "once with --min-isolation emulated"},
		{gvisor, core.Emulated, "--driver qemu", "has run with isolation gvisor"},
		{gvisor, core.Emulated, "--on-demand", "once with CUBBY_MIN_ISOLATION=emulated"},
		{gvisor, core.Emulated, "--min-isolation emulated", ""},
		{emulated, core.Emulated, "", ""},
	} {
		config, data := newHome(t), folderWithImage(t)
		writeFiles(t, data, map[string]string{"generations/one/" + machine.ManifestName: test.baked})
		_, err := openOn(t, config, data, test.gives, strings.Fields(test.flags)...)
		if (err == nil) != (test.refusal == "") || (err != nil && !strings.Contains(err.Error(), test.refusal)) {
			t.Errorf("%+v: got %v", test, err)
		}
		// What was accepted is remembered, and what was refused is refused again.
		if _, again := openOn(t, config, data, test.gives); (again == nil) != (err == nil) {
			t.Errorf("%+v: the next start, with no flags, got %v", test, again)
		}
	}
}

func TestRecordsThatCameWithoutTheirFilesKeepTheirIsolation(t *testing.T) {
	config, data := newHome(t), folderWithImage(t)
	s, err := openOn(t, config, data, core.KVM)
	check(t, err)
	generation := core.Generation{ID: "generation", Isolation: core.KVM}
	check(t, s.records.Templates.Put(t.Context(), core.Template{Name: "base", GenerationID: generation.ID}, &generation))
	if _, err := openOn(t, config, data, core.GVisor); core.CodeOf(err) != core.CodeIsolationUnavailable {
		t.Errorf("got %v", err)
	}
}
