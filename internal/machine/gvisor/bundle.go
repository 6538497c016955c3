package gvisor

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	specs "github.com/opencontainers/runtime-spec/specs-go"

	"cubby/internal/core"
	"cubby/internal/guest/proto/wire"
)

const (
	agentInGuest = "/dev/.cubby/init"
	// maxHostTasks bounds the host's threads for one guest. Each thread of the guest needs about two.
	maxHostTasks = 10_000
)

// capabilities are those of the guest's root. They count only inside the guest's own kernel.
var capabilities = strings.Fields(`
	CAP_AUDIT_WRITE CAP_CHOWN CAP_DAC_OVERRIDE CAP_DAC_READ_SEARCH CAP_FOWNER CAP_FSETID CAP_IPC_LOCK CAP_IPC_OWNER
	CAP_KILL CAP_MKNOD CAP_NET_ADMIN CAP_NET_BIND_SERVICE CAP_SETFCAP CAP_SETGID CAP_SETPCAP CAP_SETUID
	CAP_SYS_ADMIN CAP_SYS_CHROOT CAP_SYS_NICE CAP_SYS_PTRACE CAP_SYS_RESOURCE`)

// writeBundle writes the OCI configuration that describes the guest to runsc.
func writeBundle(p plan, hostGroups groups) error {
	const period = 100_000
	text, err := json.Marshal(specs.Spec{
		Version: "1.1.0",
		Root:    &specs.Root{Path: filepath.Join(p.dir, rootMount)},
		Mounts:  bundleMounts(p),
		Process: &specs.Process{
			Args: []string{agentInGuest, wire.OnGVisor},
			Cwd:  "/",
			Capabilities: &specs.LinuxCapabilities{
				Bounding: capabilities, Effective: capabilities, Permitted: capabilities,
			},
			Rlimits: []specs.POSIXRlimit{{Type: "RLIMIT_NOFILE", Soft: 65536, Hard: 65536}},
			// If the host runs out of memory, it kills a guest before the server.
			OOMScoreAdj: new(1000),
		},
		Linux: &specs.Linux{
			// The guest stays in the network namespace that runsc is started in, which has only the link.
			Namespaces:  []specs.LinuxNamespace{{Type: specs.NetworkNamespace, Path: "/proc/self/ns/net"}},
			CgroupsPath: hostGroups.forRunsc(),
			Resources: &specs.LinuxResources{
				Memory: &specs.LinuxMemory{Limit: new(int64(p.MemoryMB) << 20)},
				CPU:    &specs.LinuxCPU{Quota: new(int64(p.CPU * period)), Period: new(uint64(period))},
				Pids:   &specs.LinuxPids{Limit: new(int64(maxHostTasks))},
			},
		},
	})
	if err != nil {
		return fmt.Errorf("encode runsc's configuration: %w", err)
	}
	return os.WriteFile(filepath.Join(p.dir, "config.json"), text, 0o600)
}

// bundleMounts returns the guest's mounts. Every guest has the same destinations, since a restore can add none.
func bundleMounts(p plan) []specs.Mount {
	shmOptions := []string{"nosuid", "mode=1777", fmt.Sprintf("size=%dm", p.MemoryMB/2)}
	mounts := []specs.Mount{
		{Destination: "/dev/shm", Type: "tmpfs", Source: "shm", Options: shmOptions},
		{Destination: agentInGuest, Type: "bind", Source: p.agent, Options: []string{"bind", "ro"}},
	}
	for drive := range core.MaxAttachments {
		// The guest's kernel sees each as writable, because a restored copy may have a writable volume there.
		// The host's mount enforces read-only.
		mounts = append(mounts, specs.Mount{
			Destination: wire.VolumeDir(drive),
			Type:        "bind",
			Source:      filepath.Join(p.dir, volumeMount(drive)),
			Options:     []string{"bind", "nodev", "noatime"},
		})
	}
	return mounts
}
