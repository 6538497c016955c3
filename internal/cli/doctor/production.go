package doctor

import (
	"os"
	"slices"
	"strings"

	"cubby/client"
	"cubby/internal/machine"
	"cubby/internal/machine/vmm"
	"cubby/internal/server/hostsetup"
)

// ThisHost answers the questions about production that need no server.
func ThisHost() []Finding { return settings(hostsetup.Read(os.DirFS("/")), machine.HostKernel()) }

// production checks a server's host against Firecracker's guidance. None of its findings blocks a task.
func production(host client.Host) []Finding {
	jailed := Finding{Name: "firecracker", Question: "Firecracker, under its jailer?", Answer: Unknown}
	if host.Setup == nil {
		jailed.Detail, jailed.Remedy = "only an admin key may see how the host is set up", "ask again with one"
		return []Finding{jailed}
	}
	jailed.Answer, jailed.Detail = Yes, "version "+host.Setup.VMM+", which booted a kernel with its seccomp filter on"
	if host.Driver != "firecracker" {
		jailed.Answer = No
		jailed.Detail, jailed.Remedy = causesAndRemedies(host.Setup.WhyNotFirecracker)
	}
	return append([]Finding{jailed}, settings(*host.Setup, host.Kernel)...)
}

// causesAndRemedies splits lines of the form "cause; remedy" into all the causes and all the distinct remedies.
func causesAndRemedies(problems string) (string, string) {
	var causes, remedies []string
	for problem := range strings.SplitSeq(problems, "\n") {
		cause, remedy, found := strings.Cut(problem, "; ")
		causes = append(causes, cause)
		if !found {
			remedy = "see docs/guides/host.md"
		}
		if !slices.Contains(remedies, remedy) {
			remedies = append(remedies, remedy)
		}
	}
	return strings.Join(causes, ", and "), strings.Join(remedies, "; and ")
}

func settings(setup client.Setup, kernel string) []Finding {
	advice := func(name, question string, followed bool, ifSo, ifNot, remedy string) Finding {
		if followed {
			return Finding{Name: name, Question: question, Answer: Yes, Detail: ifSo}
		}
		return Finding{Name: name, Question: question, Answer: No, Detail: ifNot, Remedy: remedy}
	}
	findings := []Finding{
		hostKernel(kernel),
		advice("cgroup_v2", "Control groups v2?", setup.CgroupV2, "the host has version 2 alone",
			"the host has version 1, on which Firecracker restores slowly, and Cubby does not run it",
			"boot with systemd.unified_cgroup_hierarchy=1"),
		advice("no_swap", "Swap off?", len(setup.Swap) == 0, "nothing is swapped to a disk",
			"guests' memory, with their logins, can end up in "+strings.Join(setup.Swap, ", "),
			"unless that is encrypted, run swapoff -a, and take it out of /etc/fstab"),
		advice("no_smt", "SMT off?", !setup.SMT, "no two threads share a core",
			"a guest can share a core with another, or with the server, which opens side channels",
			"boot with nosmt, at the price of half the processors"),
		advice("no_ksm", "Page merging off?", !setup.KSM, "KSM merges no pages",
			"KSM merges pages, which lets one process learn what another holds",
			"write 2 to /sys/kernel/mm/ksm/run, and disable ksmtuned"),
		advice("no_nesting", "Nested virtualisation off?", !setup.Nested, "KVM lets no guest run VMs of its own",
			"KVM allows it. Cubby hides it from each guest that it starts, but a VMM that is taken over could use it",
			"put 'options kvm_intel nested=0' and 'options kvm_amd nested=0' in /etc/modprobe.d/kvm.conf, and reboot"),
		advice("mitigations", "Processor flaws mitigated?", len(setup.Vulnerable) == 0, "the kernel reports none as open",
			"the kernel reports as vulnerable, wholly or in part: "+strings.Join(setup.Vulnerable, ", "),
			"update the microcode and the kernel, and boot without mitigations=off; "+
				"/sys/devices/system/cpu/vulnerabilities has the details"),
	}
	if setup.CgroupV2 {
		findings = append(findings, advice("fast_cgroups", "Quick moves between groups?", setup.FavorDynMods,
			"they are mounted with favordynmods",
			"each start of a Firecracker waits for the kernel as it joins its group",
			"boot with cgroup_favordynmods=true, or run: mount -o remount,favordynmods /sys/fs/cgroup"))
	}
	return findings
}

func hostKernel(release string) Finding {
	finding := Finding{
		Name: "host_kernel", Question: "A kernel for Firecracker?", Answer: Yes,
		Detail: "its makers test this series: " + release,
	}
	isRunning := func(series string) bool { return strings.HasPrefix(release, series) }
	switch {
	case !vmm.AtLeast(release, 5, 10):
		finding.Answer, finding.Detail, finding.Remedy = No, release+" is too old", "run 5.10 or later"
	case !slices.ContainsFunc([]string{"5.10.", "6.1.", "6.18."}, isRunning):
		finding.Answer = Unknown
		finding.Detail = release + " is recent enough, but its makers test only 5.10, 6.1 and, from 1.16 on, 6.18"
	}
	return finding
}
