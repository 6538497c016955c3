package client

import "time"

// BrowserHome is the mount path at which a volume holds the browser's profile, downloads and extensions.
const BrowserHome = "/home/browser"

// VolumeMount attaches a volume to a sandbox.
type VolumeMount struct {
	Name      string `json:"name" maxLength:"64"`
	MountPath string `json:"mount_path,omitempty" maxLength:"1024" doc:"Default: /mnt/NAME. A volume at /home/browser holds the browser's profile, downloads and extensions."`
	ReadOnly  bool   `json:"read_only,omitempty" doc:"A volume has one writer, or any number of readers."`
}

// VolumeRequest describes an empty volume to create.
type VolumeRequest struct {
	Name   string `json:"name" maxLength:"64"`
	SizeMB int    `json:"size_mb,omitempty" minimum:"0" doc:"From 16 to 65536. Default: 1024."`
	Reason string `json:"reason,omitempty" maxLength:"1024" doc:"Why the volume is kept."`
}

// VolumeCloneRequest names a copy of a volume.
type VolumeCloneRequest struct {
	Name   string `json:"name" maxLength:"64"`
	Reason string `json:"reason,omitempty" maxLength:"1024" doc:"Why the volume is kept."`
}

// VolumeChange alters the fields that are set.
type VolumeChange struct {
	SizeMB int     `json:"size_mb,omitempty" minimum:"0" doc:"A volume can only grow."`
	Reason *string `json:"reason,omitempty" maxLength:"1024"`
	Keep   bool    `json:"keep,omitempty" doc:"Lets a fork's clone outlive the fork."`
}

// Volume is a disk that outlives sandboxes.
type Volume struct {
	Name        string    `json:"name"`
	SizeMB      int       `json:"size_mb"`
	SizeBytes   int64     `json:"size_bytes" doc:"The disk space that the volume uses on the host."`
	Reason      string    `json:"reason,omitempty"`
	AttachedTo  []string  `json:"attached_to" doc:"The sandboxes that the volume is attached to, including hibernated sandboxes."`
	DeletedWith string    `json:"deleted_with,omitempty" doc:"The fork that the volume was cloned for. The volume is deleted with that fork."`
	CreatedAt   time.Time `json:"created_at"`
	LastUsedAt  time.Time `json:"last_used_at"`
}
