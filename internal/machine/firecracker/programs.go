package firecracker

import (
	"cmp"
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"cubby/internal/machine/vmm"
)

// installRelease is the remedy at the end of each error about the programs.
const installRelease = "; install firecracker and jailer from one official release, 1.15 or 1.16, " +
	"as docs/guides/host.md shows"

// Programs are a Firecracker and its jailer.
type Programs struct {
	Firecracker, Jailer string

	mu sync.Mutex
	// version is cached while the files' sizes and times match stamp. An upgrade may replace them under the server.
	version, stamp string
}

// Find locates the programs that Options.Program names. The jailer is beside Firecracker, under the matching name,
// or else on PATH.
func Find(name string) (*Programs, error) {
	name = cmp.Or(name, os.Getenv("CUBBY_FIRECRACKER"), Name)
	if info, err := os.Stat(name); err == nil && info.IsDir() && name != Name {
		name = programIn(name)
	}
	program, err := resolve(name)
	if err != nil {
		return nil, fmt.Errorf("%s is not installed%s", name, installRelease)
	}
	for _, candidate := range []string{jailerBeside(name), jailerBeside(program), "jailer"} {
		if jailer, err := resolve(candidate); err == nil && jailer != program {
			return &Programs{Firecracker: program, Jailer: jailer}, nil
		}
	}
	return nil, fmt.Errorf("the jailer is neither beside %s nor on PATH, and no guest starts without it%s",
		program, installRelease)
}

// programIn returns Firecracker's path in a folder. In an unpacked release, the name includes the version.
func programIn(dir string) string {
	entries, _ := os.ReadDir(dir) // the plain name is then reported as missing
	name := Name
	for _, entry := range entries {
		if entry.Name() == Name {
			name = Name
			break
		}
		if strings.HasPrefix(entry.Name(), Name+"-v") && strings.HasSuffix(entry.Name(), "-x86_64") {
			name = entry.Name()
		}
	}
	return dir + "/" + name
}

func jailerBeside(program string) string {
	dir, name := filepath.Split(program)
	if !strings.Contains(name, Name) {
		return dir + "jailer"
	}
	return dir + strings.Replace(name, Name, "jailer", 1)
}

// resolve returns a program's absolute path. It follows links, since the jailer names a jail after a link's target.
func resolve(name string) (string, error) {
	path, err := exec.LookPath(name)
	if err != nil {
		return "", err
	}
	path, err = filepath.EvalSymlinks(path)
	if err != nil {
		return "", err
	}
	return filepath.Abs(path)
}

// Version returns the programs' version, or an error if their versions differ or Cubby does not support them.
func (p *Programs) Version(ctx context.Context) (string, error) {
	var stamp string
	for _, path := range []string{p.Firecracker, p.Jailer} {
		info, err := os.Stat(path)
		if err != nil {
			return "", fmt.Errorf("%s is no longer installed%s", path, installRelease)
		}
		stamp += fmt.Sprintln(info.Size(), info.ModTime())
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if stamp == p.stamp {
		return p.version, nil
	}
	version, err := askVersion(ctx, p.Firecracker, programName)
	jailer, jailerErr := askVersion(ctx, p.Jailer, "Jailer")
	if err := errors.Join(err, jailerErr); err != nil {
		return "", err
	}
	switch {
	case version != jailer:
		return "", fmt.Errorf("%s is version %s, and %s is %s%s",
			p.Firecracker, version, p.Jailer, jailer, installRelease)
	// A restore relies on the order of Firecracker's steps, so only versions that the tests have run on are allowed.
	case !vmm.AtLeast(version, 1, 15) || vmm.AtLeast(version, 1, 17):
		return "", fmt.Errorf("%s is version %s, which this Cubby does not know%s",
			p.Firecracker, version, installRelease)
	case needsLoader(p.Firecracker):
		return "", fmt.Errorf("%s is linked dynamically, and a jail has no libraries%s", p.Firecracker, installRelease)
	}
	p.version, p.stamp = version, stamp
	return version, nil
}

func askVersion(ctx context.Context, path, title string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	output, err := exec.CommandContext(ctx, path, "--version").Output()
	if err != nil {
		return "", fmt.Errorf("%s --version: %w%s", path, err, installRelease)
	}
	match := regexp.MustCompile(title + ` v(\d+\.\d+\.\d+\S*)`).FindSubmatch(output)
	if match == nil {
		return "", fmt.Errorf("%s does not call itself %s%s", path, title, installRelease)
	}
	return string(match[1]), nil
}

// needsLoader reports whether a program is linked dynamically.
func needsLoader(path string) bool {
	program, err := elf.Open(path)
	if err != nil {
		return false
	}
	defer program.Close()
	return slices.ContainsFunc(program.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP })
}
