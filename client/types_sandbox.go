package client

import "time"

// CreateRequest describes a sandbox. Its zero value asks for the browser template with defaults.
type CreateRequest struct {
	Template           string            `json:"template,omitempty" maxLength:"64" doc:"What to restore. Default: browser."`
	TTLSeconds         int               `json:"ttl_seconds,omitempty" minimum:"0" maximum:"31536000" doc:"Destroy after this long unused. Default: 300."`
	MaxLifetimeSeconds int               `json:"max_lifetime_seconds,omitempty" minimum:"0" maximum:"31536000" doc:"Destroy after this long, whatever it is doing. Default: the greater of 3600 and the TTL; none if persistent."`
	Persistent         bool              `json:"persistent,omitempty" doc:"The TTL does not apply."`
	Reason             string            `json:"reason,omitempty" maxLength:"1024" doc:"Why it is persistent."`
	Network            *Network          `json:"network,omitempty"`
	Env                map[string]string `json:"env,omitempty" maxProperties:"256" doc:"Variables for every command. Never returned."`
	Metadata           map[string]string `json:"metadata,omitempty" maxProperties:"64"`
	RequireIsolation   string            `json:"require_isolation,omitempty" enum:"kvm,gvisor" doc:"Refuse anything weaker than this."`
}

// Network limits what a sandbox can reach.
type Network struct {
	// Allow is the public internet when nil, and nothing when empty.
	Allow []string `json:"allow,omitzero" required:"false" doc:"Hosts such as shop.example, *.cdn.example or api.example:8443. Without a port: 80 and 443. Absent: the public internet. Empty: nothing."`
	Deny  []string `json:"deny,omitempty" doc:"Hosts refused even where allow matches."`
}

// Sandbox is one machine with its own kernel, disk and network.
type Sandbox struct {
	ID                 string            `json:"id"`
	Template           string            `json:"template"`
	Status             string            `json:"status" enum:"creating,running,stopping,failed"`
	Failure            string            `json:"failure,omitempty" doc:"Why it failed."`
	CPU                int               `json:"cpu"`
	MemoryMB           int               `json:"memory_mb"`
	DiskMB             int               `json:"disk_mb"`
	Driver             string            `json:"driver"`
	Isolation          string            `json:"isolation" enum:"kvm,gvisor,emulated"`
	Host               string            `json:"host"`
	BootMode           string            `json:"boot_mode" enum:"cold,restore,pool"`
	BootMS             int64             `json:"boot_ms"`
	TTLSeconds         int               `json:"ttl_seconds"`
	MaxLifetimeSeconds int               `json:"max_lifetime_seconds" doc:"0 means none."`
	Persistent         bool              `json:"persistent"`
	Reason             string            `json:"reason,omitempty"`
	Network            Network           `json:"network"`
	Metadata           map[string]string `json:"metadata"`
	CreatedAt          time.Time         `json:"created_at"`
}

// Lifecycle says when a sandbox will be destroyed.
type Lifecycle struct {
	TTLSeconds         int  `json:"ttl_seconds"`
	MaxLifetimeSeconds int  `json:"max_lifetime_seconds" doc:"0 means none."`
	Persistent         bool `json:"persistent"`
	IdleSeconds        int  `json:"idle_seconds"`
}

// LifecycleChange alters the fields that are set.
type LifecycleChange struct {
	TTLSeconds         *int    `json:"ttl_seconds,omitempty" minimum:"0" maximum:"31536000" doc:"0 restores the default."`
	MaxLifetimeSeconds *int    `json:"max_lifetime_seconds,omitempty" minimum:"0" maximum:"31536000" doc:"0 restores the default."`
	Persistent         *bool   `json:"persistent,omitempty"`
	Reason             *string `json:"reason,omitempty" maxLength:"1024"`
}

// Event is one step in a sandbox's life.
type Event struct {
	Time   time.Time `json:"time"`
	Type   string    `json:"type" doc:"created, adopted, deleted, expired, evicted or failed."`
	Reason string    `json:"reason"`
}

// Egress is the gateway's verdict on one lookup or connection.
type Egress struct {
	Time     time.Time `json:"time"`
	Host     string    `json:"host"`
	Port     int       `json:"port" doc:"0 for a name lookup."`
	Allowed  bool      `json:"allowed"`
	Reason   string    `json:"reason"`
	BytesIn  int64     `json:"bytes_in"`
	BytesOut int64     `json:"bytes_out"`
}

// FileInfo describes a file in a sandbox.
type FileInfo struct {
	Name   string `json:"name"`
	IsDir  bool   `json:"is_dir"`
	Size   int64  `json:"size"`
	Mode   string `json:"mode" doc:"As ls prints it, such as -rw-r--r--."`
	MTime  int64  `json:"mtime" doc:"Seconds since 1970."`
	Target string `json:"target,omitempty" doc:"Where a symbolic link points."`
}

// Directory is a folder's entries, sorted by name.
type Directory struct {
	Path    string     `json:"path"`
	Entries []FileInfo `json:"entries"`
}

// WrittenFile confirms an upload.
type WrittenFile struct {
	Path  string `json:"path"`
	Bytes int64  `json:"bytes"`
}
