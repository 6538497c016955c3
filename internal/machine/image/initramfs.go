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
	path, err := lookBesideSelf(agentName)
	if err != nil {
		path, err = exec.LookPath(agentName)
	}
	if err != nil {
		return "", errors.New(agentName + " is neither beside cubby nor on PATH; " +
			"install both: go install ./cmd/... in a clone")
	}
	return path, checkAgent(path)
}

// lookBesideSelf returns the path of a program in the running program's folder.
func lookBesideSelf(name string) (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	return exec.LookPath(filepath.Join(filepath.Dir(self), name))
}

// checkAgent requires a static x86-64 program, since the agent runs before a guest has any libraries.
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
		return fmt.Errorf("%s needs a dynamic loader, which a guest lacks at boot; "+
			"build it with CGO_ENABLED=0 and without -race or -buildmode=pie", path)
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

// WriteInitramfs writes the archive that the kernel starts from. The agent is in this archive and not in the root
// file system, so any root can boot, and a new agent needs no new image.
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
	err = addInitramfsFiles(archive, agent, modules)
	return errors.Join(err, archive.Close(), file.Close())
}

// addInitramfsFiles adds the agent first, where AgentIn looks for it, and then the kernel's modules.
func addInitramfsFiles(archive *cpio.Writer, agent []byte, modules []string) error {
	add := func(name string, mode cpio.FileMode, content []byte) error {
		header := cpio.Header{Name: name, Mode: mode | 0o755, Size: int64(len(content))}
		if err := archive.WriteHeader(&header); err != nil {
			return err
		}
		_, err := archive.Write(content)
		return err
	}
	if err := add("init", cpio.TypeReg, agent); err != nil {
		return err
	}
	if err := add("modules", cpio.TypeDir, nil); err != nil {
		return err
	}
	for _, module := range modules {
		content, err := os.ReadFile(module)
		if err != nil {
			return err
		}
		if err := add("modules/"+filepath.Base(module), cpio.TypeReg, content); err != nil {
			return err
		}
	}
	return nil
}
