package core

import (
	"crypto/rand"
	"time"
)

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

// Key is an API key's record. The key itself is never stored.
type Key struct {
	ID        string    `json:"ID"`
	Tenant    string    `json:"Tenant"`
	Label     string    `json:"Label"`
	Admin     bool      `json:"Admin"`
	CreatedAt time.Time `json:"CreatedAt"`
}

// NewSecret returns a new API key. The prefix lets secret scanners find a leaked one.
func NewSecret() string { return "cubby_" + rand.Text() + rand.Text() }
