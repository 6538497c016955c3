// Package hostsetup reads the settings of a host that Firecracker's production guidance speaks of.
package hostsetup

import (
	"io/fs"
	"path"
	"slices"
	"strings"

	"cubby/client"
	"cubby/internal/machine"
)

// Read takes the host's root. A file that is missing means that the kernel lacks the feature.
func Read(root fs.FS) client.Setup {
	text := func(name string) string {
		content, _ := fs.ReadFile(root, name)
		return strings.TrimSpace(string(content))
	}
	setup := client.Setup{
		SMT: text("sys/devices/system/cpu/smt/active") == "1",
		// Pages stay merged when it is only stopped.
		KSM: text("sys/kernel/mm/ksm/run") == "1" || strings.Trim(text("sys/kernel/mm/ksm/pages_shared"), "0") != "",
	}
	for line := range strings.Lines(text("proc/self/mounts")) {
		// The last mount hides the earlier ones.
		if fields := strings.Fields(line); len(fields) >= 4 && fields[1] == "/sys/fs/cgroup" {
			setup.CgroupV2 = fields[2] == "cgroup2"
			setup.FavorDynMods = slices.Contains(strings.Split(fields[3], ","), "favordynmods")
		}
	}
	for line := range strings.Lines(text("proc/swaps")) {
		// Zram never reaches a disk.
		if name, _, _ := strings.Cut(line, " "); strings.HasPrefix(name, "/") && !strings.HasPrefix(name, "/dev/zram") {
			setup.Swap = append(setup.Swap, strings.Fields(name)[0])
		}
	}
	flaws, _ := fs.Glob(root, "sys/devices/system/cpu/vulnerabilities/*") // the pattern is valid
	for _, name := range flaws {
		if isVulnerable(text(name)) {
			setup.Vulnerable = append(setup.Vulnerable, path.Base(name))
		}
	}
	setup.Nested, _ = machine.HostNesting(root) // with no KVM, no guest can nest
	return setup
}

// isVulnerable reads the kernel's report of one flaw. That can start with "Mitigation", and go on to
// a part that is open: "Mitigation: PTE Inversion; VMX: vulnerable". What only SMT opens is left to its own check.
func isVulnerable(report string) bool {
	report = strings.ReplaceAll(strings.ToLower(report), "smt vulnerable", "")
	return strings.Contains(report, "vulnerable")
}
