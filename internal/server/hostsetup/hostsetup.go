// Package hostsetup reads the host settings that Firecracker's guidance for production hosts covers.
package hostsetup

import (
	"io/fs"
	"path"
	"slices"
	"strings"

	"cubby/client"
	"cubby/internal/machine"
)

// Read returns the settings of the host whose file system is root. A missing file means that the kernel lacks the
// feature.
func Read(root fs.FS) client.Setup {
	setup := client.Setup{
		SMT:        readText(root, "sys/devices/system/cpu/smt/active") == "1",
		KSM:        mergesPages(root),
		Swap:       swapOnDisk(root),
		Vulnerable: vulnerabilities(root),
	}
	for line := range strings.Lines(readText(root, "proc/self/mounts")) {
		// The last mount hides the earlier mounts.
		if fields := strings.Fields(line); len(fields) >= 4 && fields[1] == "/sys/fs/cgroup" {
			setup.CgroupV2 = fields[2] == "cgroup2"
			setup.FavorDynMods = slices.Contains(strings.Split(fields[3], ","), "favordynmods")
		}
	}
	setup.Nested, _ = machine.HostNesting(root) // with no KVM, no guest can nest
	return setup
}

// readText returns a file's trimmed content, or "" if the file cannot be read.
func readText(root fs.FS, name string) string {
	content, _ := fs.ReadFile(root, name) // see Read
	return strings.TrimSpace(string(content))
}

// mergesPages reports whether KSM is running, or has left merged pages behind: stopping it does not unmerge them.
func mergesPages(root fs.FS) bool {
	running := readText(root, "sys/kernel/mm/ksm/run") == "1"
	sharedPages := readText(root, "sys/kernel/mm/ksm/pages_shared")
	return running || strings.Trim(sharedPages, "0") != ""
}

// swapOnDisk returns the swap files and devices. It leaves out zram, which never reaches a disk.
func swapOnDisk(root fs.FS) (names []string) {
	for line := range strings.Lines(readText(root, "proc/swaps")) {
		if strings.HasPrefix(line, "/") && !strings.HasPrefix(line, "/dev/zram") {
			names = append(names, strings.Fields(line)[0])
		}
	}
	return names
}

// vulnerabilities returns the names of the CPU's flaws that the kernel has not fully mitigated.
func vulnerabilities(root fs.FS) (names []string) {
	files, _ := fs.Glob(root, "sys/devices/system/cpu/vulnerabilities/*") // the pattern is valid
	for _, file := range files {
		if isVulnerable(readText(root, file)) {
			names = append(names, path.Base(file))
		}
	}
	return names
}

// isVulnerable interprets the kernel's report on one flaw. A report may start with "Mitigation" and still name an
// unmitigated part: "Mitigation: PTE Inversion; VMX: vulnerable". Exposure only through SMT is left to the SMT check.
func isVulnerable(report string) bool {
	report = strings.ReplaceAll(strings.ToLower(report), "smt vulnerable", "")
	return strings.Contains(report, "vulnerable")
}
