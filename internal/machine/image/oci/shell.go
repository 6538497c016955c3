package oci

import (
	"debug/elf"
	"encoding/binary"
	"io"
	"strings"
)

// checkShell checks the architecture of /bin/sh, since a plain root file system
// states no architecture, and a config can be wrong. An image without a shell passes.
func checkShell(t *tree, contents io.ReaderAt) error {
	shell, err := t.follow("bin/sh", false)
	if err != nil || shell == nil {
		return err
	}
	var start struct {
		Ident         [elf.EI_NIDENT]byte
		Type, Machine uint16
	}
	if shell.size < int64(binary.Size(start)) {
		return nil
	}
	program := io.NewSectionReader(contents, shell.offset, shell.size)
	if err := binary.Read(program, binary.LittleEndian, &start); err != nil {
		return scratchError(err)
	}
	machine := elf.Machine(start.Machine)
	if !strings.HasPrefix(string(start.Ident[:]), elf.ELFMAG) || machine == elf.EM_X86_64 {
		return nil
	}
	return wrongPlatform(strings.ToLower(strings.TrimPrefix(machine.String(), "EM_")))
}
