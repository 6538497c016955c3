package client

import "time"

// CreateRequest describes a sandbox. Its zero value asks for the browser template with defaults.
type CreateRequest struct {
	Template              string            `json:"template,omitempty" maxLength:"64" doc:"The template to start from. Default: browser."`
	FromSnapshot          string            `json:"from_snapshot,omitempty" minLength:"1" maxLength:"64" doc:"A snapshot's id or name. It overrides template. The sandbox inherits the snapshot's network policy, proxy and secrets, as a fork inherits its parent's."`
	Profile               string            `json:"profile,omitempty" minLength:"1" maxLength:"64" doc:"Start from this profile's login, after checking it. It overrides template, and the profile's network policy applies to the sandbox."`
	CheckLogin            bool              `json:"check_login,omitempty" doc:"With profile: do not rely on a check from before this request, unless the profile's max_age_seconds differs from the default."`
	TTLSeconds            int               `json:"ttl_seconds,omitempty" minimum:"0" maximum:"31536000" doc:"Destroy the sandbox after it has been idle for this long. The timer stops while it is paused or hibernated. Default: 300."`
	MaxLifetimeSeconds    int               `json:"max_lifetime_seconds,omitempty" minimum:"0" maximum:"31536000" doc:"Destroy the sandbox after it has been awake for this long, whatever it is doing. Default: the greater of 3600 and the TTL; no limit if persistent."`
	Persistent            bool              `json:"persistent,omitempty" doc:"The TTL does not apply."`
	Reason                string            `json:"reason,omitempty" maxLength:"1024" doc:"Why the sandbox outlives a task."`
	HibernateAfterSeconds int               `json:"hibernate_after_seconds,omitempty" minimum:"0" maximum:"31536000" doc:"Hibernate the sandbox after it has been idle for this long. Default: never."`
	AutosaveSeconds       int               `json:"autosave_seconds,omitempty" minimum:"0" maximum:"31536000" doc:"Take a save point this often, and recover from the newest after a crash. Default: never."`
	Network               *Network          `json:"network,omitempty"`
	Writes                *Writes           `json:"writes,omitempty" doc:"Rules on the sandbox's writes. Its profile's and its snapshot's rules apply too."`
	Proxy                 *Proxy            `json:"proxy,omitempty"`
	Secrets               []string          `json:"secrets,omitzero" required:"false" doc:"Names of secrets. Each becomes an environment variable that holds a placeholder. Default: the snapshot's secrets."`
	Volumes               []VolumeMount     `json:"volumes,omitempty" maxItems:"4"`
	Env                   map[string]string `json:"env,omitempty" maxProperties:"256" doc:"Environment variables for every command. Never returned."`
	Metadata              map[string]string `json:"metadata,omitempty" maxProperties:"64"`
	Record                bool              `json:"record,omitempty" doc:"Record the sandbox's screen and actions."`
	Host                  string            `json:"host,omitempty" maxLength:"64" doc:"The host of a fleet to run on. Default: the host that suits the sandbox best."`
	RequireIsolation      string            `json:"require_isolation,omitempty" enum:"kvm,gvisor" doc:"Refuse any isolation that is weaker than this."`
	BrowserSettings
}

// Sandbox is one machine with its own kernel, disk and network.
type Sandbox struct {
	ID                    string            `json:"id"`
	Template              string            `json:"template"`
	FromSnapshot          string            `json:"from_snapshot,omitempty" doc:"The snapshot that the sandbox was created from. It is absent if the sandbox was created from its template."`
	Profile               string            `json:"profile,omitempty" doc:"The profile whose login the sandbox holds."`
	Login                 string            `json:"login,omitempty" enum:"valid,renewed,unchecked,required" doc:"The result of the latest check of the sandbox's login."`
	TreeID                string            `json:"tree_id,omitempty" doc:"The id that the sandbox shares with its siblings, which promote deletes."`
	Status                string            `json:"status" enum:"creating,running,paused,hibernated,stopping,failed"`
	Failure               string            `json:"failure,omitempty" doc:"Why the sandbox failed."`
	CPU                   int               `json:"cpu"`
	MemoryMB              int               `json:"memory_mb"`
	MemoryUsedMB          int               `json:"memory_used_mb" doc:"The host memory that the sandbox holds and does not share, as last measured."`
	DiskMB                int               `json:"disk_mb"`
	Driver                string            `json:"driver"`
	Isolation             string            `json:"isolation" enum:"kvm,gvisor,emulated"`
	Host                  string            `json:"host" doc:"The sandbox's host. In a fleet, it is empty while the sandbox is hibernated and stored only in the bucket."`
	CDPURL                string            `json:"cdp_url,omitempty" doc:"A WebSocket URL for the resident browser. It carries a token that is valid only for this sandbox."`
	LiveURL               string            `json:"live_url" doc:"A page on which a person can watch the sandbox's browsers and take control. It carries a token that is valid only for this sandbox, for at least an hour."`
	TakenOver             bool              `json:"taken_over,omitempty" doc:"A person has control of the browser."`
	RecordingID           string            `json:"recording_id,omitempty" doc:"The recording that is in progress."`
	BootMode              string            `json:"boot_mode" enum:"cold,restore,pool" doc:"How the sandbox last started. Cold means that its memory could not be restored."`
	BootMS                int64             `json:"boot_ms"`
	TTLSeconds            int               `json:"ttl_seconds"`
	MaxLifetimeSeconds    int               `json:"max_lifetime_seconds" doc:"0 means none."`
	Persistent            bool              `json:"persistent"`
	Reason                string            `json:"reason,omitempty"`
	HibernateAfterSeconds int               `json:"hibernate_after_seconds" doc:"0 means never."`
	AutosaveSeconds       int               `json:"autosave_seconds" doc:"0 means never."`
	SavedAt               time.Time         `json:"saved_at,omitzero" doc:"The time of the newest save point."`
	DurableAt             time.Time         `json:"durable_at,omitzero" doc:"The time of the newest save point that is in the bucket, and so would survive the loss of the host."`
	Network               Network           `json:"network"`
	Writes                *Writes           `json:"writes,omitempty" doc:"The sandbox's own rules on writes. Its profile's rules apply too."`
	InheritedWrites       []Writes          `json:"inherited_writes,omitempty" doc:"The rules of the sandboxes that it descends from, which apply too."`
	RememberedWrites      *Writes           `json:"remembered_writes,omitempty" doc:"The decisions that were remembered for this sandbox, in allow and deny."`
	Proxy                 string            `json:"proxy,omitempty" doc:"The proxy's URL, without its credentials."`
	Secrets               []string          `json:"secrets"`
	Volumes               []VolumeMount     `json:"volumes"`
	Metadata              map[string]string `json:"metadata"`
	CreatedAt             time.Time         `json:"created_at"`
	BrowserSettings
}

// Lifecycle says when a sandbox will be saved, hibernated or destroyed.
type Lifecycle struct {
	TTLSeconds            int  `json:"ttl_seconds"`
	MaxLifetimeSeconds    int  `json:"max_lifetime_seconds" doc:"0 means none."`
	Persistent            bool `json:"persistent"`
	HibernateAfterSeconds int  `json:"hibernate_after_seconds" doc:"0 means never."`
	AutosaveSeconds       int  `json:"autosave_seconds" doc:"0 means never."`
	IdleSeconds           int  `json:"idle_seconds"`
}

// LifecycleChange alters the fields that are set.
type LifecycleChange struct {
	TTLSeconds            *int    `json:"ttl_seconds,omitempty" minimum:"0" maximum:"31536000" doc:"0 restores the default."`
	MaxLifetimeSeconds    *int    `json:"max_lifetime_seconds,omitempty" minimum:"0" maximum:"31536000" doc:"0 restores the default."`
	Persistent            *bool   `json:"persistent,omitempty"`
	Reason                *string `json:"reason,omitempty" maxLength:"1024"`
	HibernateAfterSeconds *int    `json:"hibernate_after_seconds,omitempty" minimum:"0" maximum:"31536000" doc:"0 means never."`
	AutosaveSeconds       *int    `json:"autosave_seconds,omitempty" minimum:"0" maximum:"31536000" doc:"0 means never."`
}

// HibernateRequest holds the options of a hibernation.
type HibernateRequest struct {
	Reason string `json:"reason,omitempty" maxLength:"1024" doc:"Why the sandbox outlives a task. It replaces the sandbox's current reason."`
}

// ResetRequest says which state a sandbox returns to. Set at most one field; with none, the sandbox returns to what it
// was created from.
// The sandbox keeps its id, its settings and its volumes, which are not rewound.
type ResetRequest struct {
	Snapshot   string `json:"snapshot,omitempty" maxLength:"64" doc:"A snapshot's id or name."`
	BeforeHost string `json:"before_host,omitempty" maxLength:"253" doc:"Reset to the sandbox's newest snapshot whose lineage contacted neither this host nor a subdomain of it."`
	Template   string `json:"template,omitempty" maxLength:"64" doc:"Reset to the current version of this template, as after a rebuild. Later resets also return to it."`
}

// Event is one step in a sandbox's life.
type Event struct {
	Time        time.Time `json:"time"`
	Type        string    `json:"type" doc:"created, adopted, paused, resumed, hibernated, woken, snapshotted, forked, reset, network_changed, writes_changed, logged_out, logout_reported, login_renewed, login_required, login_unchecked, taken_over, handed_back, crashed, recovered, damaged, save_failed, hook_failed, deleted, expired, evicted or failed."`
	Reason      string    `json:"reason"`
	SnapshotID  string    `json:"snapshot_id,omitempty" doc:"The snapshot or save point that the event concerns."`
	LostSeconds float64   `json:"lost_seconds,omitempty" doc:"For recovered: the most running time that may have been lost."`
}

// FileInfo describes a file in a sandbox.
type FileInfo struct {
	Name   string `json:"name"`
	IsDir  bool   `json:"is_dir"`
	Size   int64  `json:"size"`
	Mode   string `json:"mode" doc:"The mode as ls prints it, such as -rw-r--r--."`
	MTime  int64  `json:"mtime" doc:"The time of the last change, in seconds since 1970."`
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
