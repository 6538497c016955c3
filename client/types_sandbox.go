package client

import "time"

// CreateRequest describes a sandbox. Its zero value asks for the browser template with defaults.
type CreateRequest struct {
	Template              string            `json:"template,omitempty" maxLength:"64" doc:"What to restore. Default: browser."`
	FromSnapshot          string            `json:"from_snapshot,omitempty" minLength:"1" maxLength:"64" doc:"A snapshot's id or name. It wins over template, and brings its network policy, proxy and secrets, as a fork's parent does."`
	Profile               string            `json:"profile,omitempty" minLength:"1" maxLength:"64" doc:"Fork this profile's login, checked. It wins over template, and its policy binds the sandbox."`
	CheckLogin            bool              `json:"check_login,omitempty" doc:"With profile: trust no check from before this request, unless the profile has another max_age_seconds than the default."`
	TTLSeconds            int               `json:"ttl_seconds,omitempty" minimum:"0" maximum:"31536000" doc:"Destroy after this long unused. It does not run while paused or hibernated. Default: 300."`
	MaxLifetimeSeconds    int               `json:"max_lifetime_seconds,omitempty" minimum:"0" maximum:"31536000" doc:"Destroy after this long awake, whatever it is doing. Default: the greater of 3600 and the TTL; none if persistent."`
	Persistent            bool              `json:"persistent,omitempty" doc:"The TTL does not apply."`
	Reason                string            `json:"reason,omitempty" maxLength:"1024" doc:"Why it outlives a task."`
	HibernateAfterSeconds int               `json:"hibernate_after_seconds,omitempty" minimum:"0" maximum:"31536000" doc:"Hibernate after this long unused. Default: never."`
	AutosaveSeconds       int               `json:"autosave_seconds,omitempty" minimum:"0" maximum:"31536000" doc:"Make a save point this often, and come back from the newest after a crash. Default: never."`
	Network               *Network          `json:"network,omitempty"`
	Proxy                 *Proxy            `json:"proxy,omitempty"`
	Secrets               []string          `json:"secrets,omitzero" required:"false" doc:"Names of secrets. Each becomes a variable that holds a stand-in. Default: the snapshot's."`
	Volumes               []VolumeMount     `json:"volumes,omitempty" maxItems:"4"`
	Env                   map[string]string `json:"env,omitempty" maxProperties:"256" doc:"Variables for every command. Never returned."`
	Metadata              map[string]string `json:"metadata,omitempty" maxProperties:"64"`
	Record                bool              `json:"record,omitempty" doc:"Record its screen and what it does."`
	Host                  string            `json:"host,omitempty" maxLength:"64" doc:"The one of a fleet to run on. Default: the one that suits it best."`
	RequireIsolation      string            `json:"require_isolation,omitempty" enum:"kvm,gvisor" doc:"Refuse anything weaker than this."`
	BrowserSettings
}

// Sandbox is one machine with its own kernel, disk and network.
type Sandbox struct {
	ID                    string            `json:"id"`
	Template              string            `json:"template"`
	FromSnapshot          string            `json:"from_snapshot,omitempty" doc:"What it was created from, unless that was its template."`
	Profile               string            `json:"profile,omitempty" doc:"The profile whose login it holds."`
	Login                 string            `json:"login,omitempty" enum:"valid,renewed,unchecked,required" doc:"What the latest look at that login found."`
	TreeID                string            `json:"tree_id,omitempty" doc:"Shared with the siblings that promote would drop."`
	Status                string            `json:"status" enum:"creating,running,paused,hibernated,stopping,failed"`
	Failure               string            `json:"failure,omitempty" doc:"Why it failed."`
	CPU                   int               `json:"cpu"`
	MemoryMB              int               `json:"memory_mb"`
	MemoryUsedMB          int               `json:"memory_used_mb" doc:"What it holds on the host and does not share, as last measured."`
	DiskMB                int               `json:"disk_mb"`
	Driver                string            `json:"driver"`
	Isolation             string            `json:"isolation" enum:"kvm,gvisor,emulated"`
	Host                  string            `json:"host" doc:"In a fleet, empty while it sleeps in the bucket alone."`
	CDPURL                string            `json:"cdp_url,omitempty" doc:"A WebSocket to its resident browser. It carries a token that is good for this sandbox alone."`
	LiveURL               string            `json:"live_url" doc:"A page on which a person can watch its browsers, and take over. It carries a token that is good for this sandbox alone, for at least an hour."`
	TakenOver             bool              `json:"taken_over,omitempty" doc:"A person has its browser."`
	RecordingID           string            `json:"recording_id,omitempty" doc:"The recording that is being made of it."`
	BootMode              string            `json:"boot_mode" enum:"cold,restore,pool" doc:"How it last started. Cold means that its memory could not be restored."`
	BootMS                int64             `json:"boot_ms"`
	TTLSeconds            int               `json:"ttl_seconds"`
	MaxLifetimeSeconds    int               `json:"max_lifetime_seconds" doc:"0 means none."`
	Persistent            bool              `json:"persistent"`
	Reason                string            `json:"reason,omitempty"`
	HibernateAfterSeconds int               `json:"hibernate_after_seconds" doc:"0 means never."`
	AutosaveSeconds       int               `json:"autosave_seconds" doc:"0 means never."`
	SavedAt               time.Time         `json:"saved_at,omitzero" doc:"The time of its newest save point."`
	DurableAt             time.Time         `json:"durable_at,omitzero" doc:"The time of its newest save point that is in the bucket, and would outlast its host."`
	Network               Network           `json:"network"`
	Proxy                 string            `json:"proxy,omitempty" doc:"Without its login."`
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

// HibernateRequest is what a hibernation may say.
type HibernateRequest struct {
	Reason string `json:"reason,omitempty" maxLength:"1024" doc:"Why it outlives a task. It replaces the sandbox's reason."`
}

// ResetRequest says where a sandbox goes back to. With no field, that is what it was created from; at most one may be set.
// The sandbox keeps its id, its settings and its volumes, which are not rewound.
type ResetRequest struct {
	Snapshot   string `json:"snapshot,omitempty" maxLength:"64" doc:"A snapshot's id or name."`
	BeforeHost string `json:"before_host,omitempty" maxLength:"253" doc:"Its newest snapshot whose lineage contacted neither this host nor one under it."`
	Template   string `json:"template,omitempty" maxLength:"64" doc:"This template as it is now, as after a rebuild. Later resets go there too."`
}

// Event is one step in a sandbox's life.
type Event struct {
	Time        time.Time `json:"time"`
	Type        string    `json:"type" doc:"created, adopted, paused, resumed, hibernated, woken, snapshotted, forked, reset, network_changed, logged_out, logout_reported, login_renewed, login_required, login_unchecked, taken_over, handed_back, crashed, recovered, damaged, save_failed, hook_failed, deleted, expired, evicted or failed."`
	Reason      string    `json:"reason"`
	SnapshotID  string    `json:"snapshot_id,omitempty" doc:"The snapshot or save point that it is about."`
	LostSeconds float64   `json:"lost_seconds,omitempty" doc:"For recovered: how much of its life was lost, at most."`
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
