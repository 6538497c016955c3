package core

// Host is a server in a fleet.
type Host struct {
	Name    string `json:"Name"`
	Address string `json:"Address"`
	// Lapsed is set once the host's lease has ended.
	Lapsed bool `json:"Lapsed"`
	// Lost is set once another host has fenced this one, and freed what it owned.
	Lost bool `json:"Lost"`
	// Draining is set while everything is being moved off the host.
	Draining bool `json:"Draining"`
	HostReport
}

// HostReport is what a host says of itself as it renews its lease.
type HostReport struct {
	Version string `json:"version"`
	// Platform and Isolation are empty until the host has had an image to probe with.
	Platform     Platform  `json:"platform"`
	Isolation    Isolation `json:"isolation"`
	Ready        bool      `json:"ready"`
	MemoryLeftMB int64     `json:"memory_left_mb"`
}

// Up reports whether the host holds its lease, and so can take requests.
func (h Host) Up() bool { return !h.Lapsed && !h.Lost }
