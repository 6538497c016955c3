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
	// Network binds all its sandboxes and builds.
	Network Network
}

// Key is an API key's record. The key itself is never stored.
type Key struct {
	ID, Tenant, Label string
	Admin             bool
	CreatedAt         time.Time
}

// NewSecret returns a new API key. The prefix lets secret scanners find a leaked one.
func NewSecret() string { return "cubby_" + rand.Text() + rand.Text() }
