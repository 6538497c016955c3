package client

import "time"

// ErrorBody is the body of every failed request, and the data of a stream's "error" event.
type ErrorBody struct {
	Message    string `json:"error" doc:"The cause, and what to do."`
	Code       string `json:"code" doc:"A stable name for the kind of failure."`
	Cause      string `json:"cause,omitempty" doc:"With login_required: a stable name for the reason. It has the same values as a profile's cause."`
	Screenshot string `json:"screenshot,omitempty" doc:"With login_required: the route of a screenshot of the page at which the login failed."`
	FieldValue string `json:"field_value,omitempty" doc:"With field_mismatch: what the field shows, unless it is a password field."`
}

// The roles that an API key can have.
const (
	AgentRole    = "agent"
	ApproverRole = "approver"
)

// KeyRequest describes an API key to create.
type KeyRequest struct {
	Tenant   string   `json:"tenant,omitempty" maxLength:"64" doc:"The key's tenant, which is created if it is new. Default: the caller's tenant."`
	Label    string   `json:"label,omitempty" maxLength:"256"`
	Admin    bool     `json:"admin,omitempty" doc:"Whether the key may manage keys and quotas, and read metrics."`
	Role     string   `json:"role,omitempty" enum:"agent,approver" doc:"An agent's key can only fork the profiles that it names, and drive its own sandboxes. An approver's key can only decide held requests. Default: all that the tenant may do."`
	Profiles []string `json:"profiles,omitzero" required:"false" maxItems:"1000" doc:"The profiles that an agent's key may fork, or whose requests an approver's key may decide. An approver's default: all."`
}

// Key is an API key's record.
type Key struct {
	ID        string    `json:"id"`
	Tenant    string    `json:"tenant"`
	Label     string    `json:"label"`
	Admin     bool      `json:"admin"`
	Role      string    `json:"role,omitempty" enum:"agent,approver"`
	Profiles  []string  `json:"profiles,omitempty"`
	CreatedAt time.Time `json:"created_at"`
	Secret    string    `json:"key,omitempty" doc:"The key itself. It is returned only once, when the key is created."`
}

// Quota holds a tenant's limits. Zero means no limit.
type Quota struct {
	MaxSandboxes int `json:"max_sandboxes" required:"false" minimum:"0" maximum:"1000000"`
	MaxMemoryMB  int `json:"max_memory_mb" required:"false" minimum:"0" maximum:"1000000000" doc:"The limit on the sum of the tenant's sandboxes' memory_mb."`
	MaxDiskMB    int `json:"max_disk_mb" required:"false" minimum:"0" maximum:"1000000000" doc:"The limit on the sum of the tenant's sandboxes' disk_mb."`
	MaxStorageMB int `json:"max_storage_mb" required:"false" minimum:"0" maximum:"1000000000" doc:"The limit on the size of the tenant's snapshots and save points, plus its volumes' size_mb."`
	MaxTemplates int `json:"max_templates" required:"false" minimum:"0" maximum:"1000000"`
}

// Tenant owns keys, sandboxes and templates, and cannot see those of another tenant.
type Tenant struct {
	Name string `json:"name"`
	Quota
	Network Network `json:"network" doc:"The policy that applies to all of the tenant's sandboxes and builds."`
}

// Host describes the server's machine.
type Host struct {
	Name          string       `json:"name"`
	Version       string       `json:"version"`
	Driver        string       `json:"driver"`
	Isolation     string       `json:"isolation" enum:"kvm,gvisor,emulated"`
	IsolationNote string       `json:"isolation_note,omitempty" doc:"Why no stronger isolation works on this host."`
	Kernel        string       `json:"kernel" doc:"The host's kernel release."`
	Capabilities  Capabilities `json:"capabilities"`
	// Storage and Setup are shown to admin keys only.
	Storage *Storage `json:"storage,omitempty"`
	Setup   *Setup   `json:"setup,omitempty"`
}

// Setup describes the settings of a host that matter in production.
type Setup struct {
	VMM               string   `json:"vmm" doc:"The version of the driver's program."`
	WhyNotFirecracker string   `json:"why_not_firecracker,omitempty" doc:"Why the host does not use Firecracker: one line for each cause, followed by a semicolon and its remedy."`
	CgroupV2          bool     `json:"cgroup_v2"`
	FavorDynMods      bool     `json:"favordynmods" doc:"Whether control groups are mounted with favordynmods, which makes joining a group quick."`
	Swap              []string `json:"swap,omitempty" doc:"The devices and files to which memory can be swapped."`
	SMT               bool     `json:"smt"`
	KSM               bool     `json:"ksm" doc:"Whether the kernel merges identical pages."`
	Vulnerable        []string `json:"vulnerable,omitempty" doc:"The processor's vulnerabilities that the kernel reports as not mitigated."`
	Nested            bool     `json:"nested" doc:"Whether KVM allows nested virtualisation."`
}

// Capabilities are the features that differ between drivers.
type Capabilities struct {
	Linux            bool `json:"linux" doc:"A guest has a Linux kernel of its own, with modules, routing tables and drives. False on gVisor, which implements Linux's system calls."`
	SharedMemory     bool `json:"shared_memory" doc:"The sandboxes of a template share the memory that they have not written."`
	SurvivesUpgrades bool `json:"survives_upgrades" doc:"Saved memory can usually be restored by a later version of the driver's program. If false, saved sandboxes boot from their disks after an upgrade."`
	RateLimits       bool `json:"rate_limits" doc:"The server's disk and network rate limits apply to guests."`
}

// Storage describes where the server keeps its state.
type Storage struct {
	DataDir    string `json:"data_dir"`
	FileSystem string `json:"file_system"`
	Durable    bool   `json:"durable" doc:"False if the data folder is in memory, in a temporary folder, or on a container's own layer."`
	FreeMB     int64  `json:"free_mb"`
}
