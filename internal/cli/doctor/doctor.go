// Package doctor checks what a host can do, by running sandboxes on it and reading its settings.
package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"cubby/client"
	"cubby/internal/machine"
	"cubby/internal/machine/firecracker"
	"cubby/internal/machine/gvisor"
	"cubby/internal/machine/image"
	"cubby/internal/machine/qemu"
	"cubby/internal/machine/vmm"
	"cubby/internal/sys/local"
)

// Answer is the short form of a finding.
type Answer string

// The answers.
const (
	Yes     Answer = "yes"
	No      Answer = "no"
	Unknown Answer = "unknown"
)

// Finding is the answer to one question.
type Finding struct {
	// Name is stable, for programs.
	Name     string `json:"name"`
	Question string `json:"question"`
	Answer   Answer `json:"answer"`
	Detail   string `json:"detail"`
	Remedy   string `json:"remedy,omitempty"`
	// Blocking is set if no task can run until the problem is fixed.
	Blocking bool `json:"blocking"`
}

// Blocked reports whether any finding keeps tasks from running.
func Blocked(findings []Finding) bool {
	return slices.ContainsFunc(findings, func(f Finding) bool { return f.Blocking })
}

// Unusable is the finding for a server that could not be reached, or could not run a sandbox.
func Unusable(err error) Finding {
	return Finding{Name: "sandbox", Question: "Does a sandbox run?", Answer: No, Detail: oneLine(err), Blocking: true}
}

func oneLine(err error) string { return strings.ReplaceAll(err.Error(), "\n", ". ") }

// Programs checks that the programs a local server needs are installed. It also clears the cached results of KVM
// probes, so that the server probes again.
func Programs(ctx context.Context) Finding {
	finding := Finding{Name: "programs", Question: "Programs installed?", Answer: Yes}
	_, agentErr := image.FindAgent()
	_, mke2fsErr := machine.FindExt4Tool("mke2fs")
	cacheDir, cacheErr := local.CacheDir()
	if cacheErr == nil {
		cacheErr = vmm.ForgetProbes(cacheDir)
	}
	found, driversErr := driverPrograms(ctx, cacheDir)
	if err := errors.Join(driversErr, agentErr, mke2fsErr, cacheErr); err != nil {
		finding.Answer, finding.Blocking, finding.Detail = No, true, oneLine(err)
		return finding
	}
	finding.Detail = strings.Join(found, ", ") + ", mke2fs, mmdebstrap and cubby-agent"
	if _, err := exec.LookPath("mmdebstrap"); err != nil {
		// Images that are already built work without it.
		finding.Answer, finding.Detail = No, "mmdebstrap is missing, so no image can be built"
		finding.Remedy = image.InstallBuildTools
	}
	return finding
}

// driverPrograms returns the name and version of each driver's program that is usable. It fails only if none is.
func driverPrograms(ctx context.Context, cacheDir string) (found []string, err error) {
	type program interface {
		Version(context.Context) (string, error)
	}
	drivers := []struct {
		name string
		find func() (program, error)
	}{
		{"Firecracker and its jailer", func() (program, error) { return firecracker.Find("") }},
		{"QEMU", func() (program, error) { return qemu.New(qemu.Options{}) }},
		{"runsc", func() (program, error) { return gvisor.New(ctx, gvisor.Options{CacheDir: cacheDir}) }},
	}
	var problems []error
	for _, driver := range drivers {
		installed, err := driver.find()
		if err != nil {
			problems = append(problems, err)
			continue
		}
		version, err := installed.Version(ctx)
		if err != nil {
			problems = append(problems, err)
			continue
		}
		found = append(found, driver.name+" "+version)
	}
	if len(found) == 0 {
		return nil, errors.Join(problems...)
	}
	return found, nil
}

// Examine runs two sandboxes of a template that is ready, and returns what they show about the host.
func Examine(ctx context.Context, c *client.Client, template string) []Finding {
	host, err := c.GetHost(ctx)
	if err != nil {
		return []Finding{Unusable(err)}
	}
	seen, err := observe(ctx, c, template)
	if err != nil {
		return []Finding{Unusable(err)}
	}
	findings := []Finding{
		boundary(host), ownKernel(host, seen), workingKVM(host), onePerTask(host, seen),
		saveSchedule(seen), durableDisk(host.Storage),
	}
	return append(findings, production(host)...)
}

func boundary(host client.Host) Finding {
	finding := Finding{Name: "boundary", Question: "A security boundary?", Answer: Yes}
	switch host.Isolation {
	case "kvm":
		finding.Detail = "each guest is a VM on KVM"
	case "gvisor":
		finding.Detail = "each guest is a gVisor sandbox: not a VM, but a kernel of its own that runs as a process"
	default:
		_, finding.Remedy, _ = strings.Cut(host.IsolationNote, "; ")
		finding.Answer, finding.Detail = No, "guests are emulated, which is slow, and which QEMU does not treat as a boundary"
	}
	return finding
}

func ownKernel(host client.Host, seen observation) Finding {
	finding := Finding{
		Name: "own_kernel", Question: "Own kernel?", Answer: Yes,
		Detail: fmt.Sprintf("a guest runs Linux %s, and the host %s", seen.kernel, host.Kernel),
	}
	if !host.Capabilities.Linux {
		finding.Detail = fmt.Sprintf("a guest runs gVisor's, which calls itself Linux %s, and the host %s",
			seen.kernel, host.Kernel)
	}
	// Equal releases prove nothing, but each kernel generates a boot id of its own.
	if seen.bootIDs[0] == seen.bootIDs[1] {
		finding.Answer, finding.Blocking, finding.Detail = No, true, "two sandboxes have the same boot id"
	}
	return finding
}

func workingKVM(host client.Host) Finding {
	finding := Finding{Name: "kvm", Question: "Guests on KVM?", Answer: Yes, Detail: "the guest's kernel booted on it"}
	if host.Isolation != "kvm" {
		finding.Answer = No
		finding.Detail, finding.Remedy, _ = strings.Cut(host.IsolationNote, "; ")
	}
	return finding
}

func onePerTask(host client.Host, seen observation) Finding {
	finding := Finding{
		Name: "vm_per_task", Question: "One VM per task?", Answer: Yes,
		Detail: fmt.Sprintf("two were restored, in %d and %d ms, and one saw neither the other's file nor its process",
			seen.bootMS[0], seen.bootMS[1]),
	}
	if host.Isolation == "gvisor" {
		finding.Answer, finding.Detail = No, "one gVisor sandbox per task instead: "+finding.Detail
		finding.Remedy = "a VM needs KVM, as above"
	}
	if seen.shared {
		finding.Answer, finding.Blocking, finding.Detail = No, true, "one sandbox saw another's file or process"
	}
	return finding
}

func saveSchedule(seen observation) Finding {
	finding := Finding{
		Name: "save_schedule", Question: "A save schedule?", Answer: Yes,
		Detail: fmt.Sprintf("a sandbox was hibernated, and woke in %d ms with its file and its process; "+
			"autosave_seconds takes the same save point on a schedule", seen.wakeMS),
	}
	if seen.notSaved != nil {
		finding.Answer, finding.Detail = No, "a sandbox could not be hibernated and woken: "+seen.notSaved.Error()
		finding.Remedy = "until that is fixed, copy out what you need to keep; the server's log may say more"
	}
	return finding
}

func durableDisk(storage *client.Storage) Finding {
	finding := Finding{Name: "durable_disk", Question: "A disk that survives redeploy?", Answer: Unknown}
	if storage == nil {
		finding.Detail, finding.Remedy = "only an admin key may see where the server keeps its state", "ask again with one"
		return finding
	}
	finding.Answer = Yes
	finding.Detail = fmt.Sprintf("templates, snapshots and volumes are in %s, on %s, with %d MiB free",
		storage.DataDir, cmp.Or(storage.FileSystem, "a disk"), storage.FreeMB)
	if !storage.Durable {
		finding.Answer, finding.Detail = No, finding.Detail+": that is memory, a temporary folder or a container's own layer"
		finding.Remedy = "put --data-dir on a lasting disk; in a container, on a volume"
	}
	return finding
}
