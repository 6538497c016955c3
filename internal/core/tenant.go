package core

// DefaultTenant owns the server's first key.
const DefaultTenant = "default"

// Quota bounds a tenant. Zero means no bound.
type Quota struct {
	MaxSandboxes, MaxMemoryMB, MaxDiskMB, MaxStorageMB, MaxTemplates int
}

// Tenant owns keys, sandboxes and templates, and sees no other's.
type Tenant struct {
	Name  string
	Quota Quota
	// Network is an egress policy that applies to all the tenant's sandboxes and builds.
	Network Network
}

// Admits returns an error if machines with these totals would be over the tenant's quota.
func (t Tenant) Admits(count, memoryMB, diskMB int) error {
	for _, bound := range []struct {
		name       string
		total, max int
	}{
		{"max_sandboxes", count, t.Quota.MaxSandboxes},
		{"max_memory_mb", memoryMB, t.Quota.MaxMemoryMB},
		{"max_disk_mb", diskMB, t.Quota.MaxDiskMB},
	} {
		if bound.max > 0 && bound.total > bound.max {
			return Errorf(CodeQuotaExceeded, "this sandbox would take tenant %s to %d, and its %s is %d; "+
				"delete a sandbox, or ask an admin to raise the quota", t.Name, bound.total, bound.name, bound.max)
		}
	}
	return nil
}
