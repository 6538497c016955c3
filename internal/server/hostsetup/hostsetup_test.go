package hostsetup

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"cubby/client"
)

func hostWith(files map[string]string) fstest.MapFS {
	root := fstest.MapFS{}
	for name, content := range files {
		root[name] = &fstest.MapFile{Data: []byte(content + "\n")}
	}
	return root
}

func TestRead(t *testing.T) {
	const cpu, header = "sys/devices/system/cpu/", "Filename\t\t\t\tType\t\tSize\t\tUsed\t\tPriority\n"
	for name, test := range map[string]struct {
		files map[string]string
		want  client.Setup
	}{
		"a kernel with none of it": {},
		"as advised": {map[string]string{
			"proc/self/mounts": "proc /proc proc rw 0 0\ncgroup2 /sys/fs/cgroup cgroup2 rw,nosuid,favordynmods,nsdelegate 0 0",
			"proc/swaps":       header + "/dev/zram0                              partition\t100\t0\t100",
			cpu + "smt/active": "0", "sys/kernel/mm/ksm/run": "0", "sys/kernel/mm/ksm/pages_shared": "0",
			cpu + "vulnerabilities/mds": "Not affected", cpu + "vulnerabilities/spectre_v2": "Mitigation: Retpolines",
		}, client.Setup{CgroupV2: true, FavorDynMods: true}},
		"against all advice": {map[string]string{
			"proc/self/mounts": "tmpfs /sys/fs/cgroup tmpfs ro 0 0\ncgroup2 /sys/fs/cgroup/unified cgroup2 rw 0 0",
			"proc/swaps":       header + "/swap.img                               file\t\t100\t0\t-2\n/dev/sda2                               partition\t100\t0\t-3",
			cpu + "smt/active": "1", "sys/kernel/mm/ksm/run": "1",
			cpu + "vulnerabilities/mds": "Vulnerable: no microcode", cpu + "vulnerabilities/itlb_multihit": "KVM: Vulnerable",
		}, client.Setup{Swap: []string{"/swap.img", "/dev/sda2"}, SMT: true, KSM: true, Vulnerable: []string{"itlb_multihit", "mds"}}},
		"nesting on Intel":              {map[string]string{"sys/module/kvm_intel/parameters/nested": "Y"}, client.Setup{Nested: true}},
		"nesting on AMD":                {map[string]string{"sys/module/kvm_amd/parameters/nested": "1"}, client.Setup{Nested: true}},
		"nesting off":                   {map[string]string{"sys/module/kvm_intel/parameters/nested": "N", "sys/module/kvm_amd/parameters/nested": "0"}, client.Setup{}},
		"merging that was only stopped": {map[string]string{"sys/kernel/mm/ksm/run": "0", "sys/kernel/mm/ksm/pages_shared": "100"}, client.Setup{KSM: true}},
	} {
		if got := Read(hostWith(test.files)); !reflect.DeepEqual(got, test.want) {
			t.Errorf("%s: got %+v, want %+v", name, got, test.want)
		}
	}
}

// The reports are those of Linux's arch/x86/kernel/cpu/bugs.c and Documentation/admin-guide/hw-vuln.
func TestAPartlyMitigatedFlawCountsAsVulnerable(t *testing.T) {
	const eIBRS = "Mitigation: Enhanced / Automatic IBRS; IBPB: conditional; "
	open := []string{
		"Vulnerable", "KVM: Vulnerable", "Processor vulnerable", "Vulnerable; SMT vulnerable",
		"Vulnerable: Clear CPU buffers attempted, no microcode; SMT Host state unknown",
		"Vulnerable: eIBRS with unprivileged eBPF",
		"Mitigation: PTE Inversion; VMX: vulnerable",
		"Mitigation: PTE Inversion; VMX: vulnerable, SMT disabled",
		"Mitigation: PTE Inversion; VMX: SMT vulnerable, L1D vulnerable",
		eIBRS + "PBRSB-eIBRS: SW sequence; BHI: Vulnerable",
		eIBRS + "PBRSB-eIBRS: SW sequence; BHI: Vulnerable, KVM: SW loop",
		eIBRS + "PBRSB-eIBRS: Vulnerable; BHI: Not affected",
		"Mitigation: Retpolines; STIBP: disabled; BHI: Not affected - vulnerable module loaded",
		"Mitigation: Vulnerable, KVM: Not affected",
	}
	closed := []string{
		"Not affected", "Mitigation: PTI", "KVM: Mitigation: Split huge pages", "KVM: Mitigation: VMX disabled",
		"Mitigation: PTE Inversion; VMX: EPT disabled",
		"Mitigation: PTE Inversion; VMX: cache flushes, SMT disabled",
		"Mitigation: PTE Inversion; VMX: conditional cache flushes, SMT vulnerable",
		"Mitigation: Clear CPU buffers; SMT vulnerable",
		"Mitigation: Clear CPU buffers; SMT Host state unknown",
		"Mitigation: untrained return thunk; SMT enabled with STIBP protection",
		eIBRS + "PBRSB-eIBRS: SW sequence; BHI: SW loop, KVM: SW loop",
	}
	for _, report := range slices.Concat(open, closed) {
		got := Read(hostWith(map[string]string{"sys/devices/system/cpu/vulnerabilities/flaw": report})).Vulnerable
		if (len(got) > 0) != slices.Contains(open, report) {
			t.Errorf("%q: got %q", report, got)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add("none /sys/fs/cgroup cgroup2 rw 0 0", "Filename\n/swap\tfile 1 0 -2")
	f.Fuzz(func(t *testing.T, mounts, swaps string) {
		got := Read(hostWith(map[string]string{"proc/self/mounts": mounts, "proc/swaps": swaps}))
		if got.CgroupV2 && !strings.Contains(mounts, "cgroup2") {
			t.Errorf("got %+v", got)
		}
		for _, name := range got.Swap {
			if !strings.Contains(swaps, name) {
				t.Errorf("got %+v", got)
			}
		}
	})
}
