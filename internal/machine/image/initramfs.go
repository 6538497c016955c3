package image

import (
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/cavaliergopher/cpio"
)

const agentName = "cubby-agent"

// FindAgent returns the path of the guest agent: beside this program, or on PATH.
func FindAgent() (string, error) {
	path, err := os.Executable()
	if err == nil {
		path, err = exec.LookPath(filepath.Join(filepath.Dir(path), agentName))
	}
	if err != nil {
		path, err = exec.LookPath(agentName)
	}
	if err != nil {
		return "", errors.New(agentName + " is neither beside cubby nor on PATH; install both: go install ./cmd/... in a clone")
	}
	return path, checkAgent(path)
}

func checkAgent(path string) error {
	program, err := elf.Open(path)
	if err != nil {
		return fmt.Errorf("%s is not a Linux program: %w", path, err)
	}
	defer program.Close()
	if program.Machine != elf.EM_X86_64 {
		return fmt.Errorf("%s is built for %v, and guests are x86-64", path, program.Machine)
	}
	if slices.ContainsFunc(program.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		return fmt.Errorf("%s needs a dynamic loader, which a guest lacks at boot; build it with CGO_ENABLED=0 and without -race or -buildmode=pie", path)
	}
	return nil
}

// AgentIn returns the agent from an archive that WriteInitramfs wrote, for a driver that boots no kernel.
func AgentIn(initramfs string) ([]byte, error) {
	file, err := os.Open(initramfs)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	archive := cpio.NewReader(file)
	if _, err := archive.Next(); err != nil {
		return nil, fmt.Errorf("%s: %w", initramfs, err)
	}
	return io.ReadAll(archive)
}

// WriteInitramfs writes the archive that the kernel starts from. The agent is
// here and not in the root, so any root will do, and a new agent needs no new image.
func (i Image) WriteInitramfs(path string, agent []byte) error {
	modules, err := i.modules()
	if err != nil {
		return err
	}
	file, err := createShared(path)
	if err != nil {
		return err
	}
	archive := cpio.NewWriter(file)
	add := func(name string, mode cpio.FileMode, content []byte) error {
		if err := archive.WriteHeader(&cpio.Header{Name: name, Mode: mode | 0o755, Size: int64(len(content))}); err != nil {
			return err
		}
		_, err := archive.Write(content)
		return err
	}
	err = errors.Join(add("init", cpio.TypeReg, agent), add("modules", cpio.TypeDir, nil))
	for _, module := range modules {
		content, readErr := os.ReadFile(module)
		err = errors.Join(err, readErr, add("modules/"+filepath.Base(module), cpio.TypeReg, content))
	}
	return errors.Join(err, archive.Close(), file.Close())
}
