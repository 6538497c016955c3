package core

import (
	"path"
	"strings"
	"time"
)

// The bounds on volumes.
const (
	MaxAttachments  = 4
	MinVolumeMB     = 16
	MaxVolumeMB     = 64 << 10
	DefaultVolumeMB = 1024
)

// Volume is a disk that outlives sandboxes.
type Volume struct {
	ID     string `json:"ID"`
	Tenant string `json:"Tenant"`
	Name   string `json:"Name"`
	SizeMB int    `json:"SizeMB"`
	Reason string `json:"Reason"`
	// OwnerID, if set, is the fork that the volume was cloned for. The volume is deleted with that fork.
	OwnerID    string    `json:"OwnerID"`
	CreatedAt  time.Time `json:"CreatedAt"`
	LastUsedAt time.Time `json:"LastUsedAt"`

	// Host is the host of a fleet that has the volume's file, if any.
	Host string `json:"Host"`
	// ParcelID names the volume's copy in the bucket.
	ParcelID string `json:"ParcelID"`
	// Changes counts the times that the volume may have changed.
	Changes int64 `json:"Changes"`
	// Uploaded and Stamp are the volume's Changes and its stamp at the time when the bucket's copy was made.
	Uploaded int64 `json:"Uploaded"`
	Stamp    int64 `json:"Stamp"`
}

// Attachment is a volume in a sandbox. Its index in the sandbox's list is its drive number.
type Attachment struct {
	VolumeID  string `json:"volume_id"`
	Name      string `json:"name"`
	MountPath string `json:"mount_path"`
	ReadOnly  bool   `json:"read_only,omitempty"`
}

// Covers reports whether a path in the guest lies on the volume.
func (a Attachment) Covers(path string) bool { return within(path, a.MountPath) }

// ValidateVolumeSize refuses a size that ext4 or a guest's drives would not take.
func ValidateVolumeSize(sizeMB int) error {
	if sizeMB < MinVolumeMB || sizeMB > MaxVolumeMB {
		return Errorf(CodeInvalid, "size_mb is %d, and must be from %d to %d", sizeMB, MinVolumeMB, MaxVolumeMB)
	}
	return nil
}

// A mount may not lie in one of kernelFolders, nor hide one of systemFolders.
var (
	kernelFolders = []string{"/proc", "/sys", "/dev"}
	systemFolders = []string{
		"/bin", "/sbin", "/lib", "/lib64", "/usr/bin", "/usr/sbin", "/usr/lib", "/etc", "/tmp", "/opt/cubby",
	}
)

func within(inner, outer string) bool {
	return strings.HasPrefix(inner+"/", strings.TrimSuffix(outer, "/")+"/")
}

// CleanAttachments fills in and tidies the mount paths, and refuses a list that cannot be mounted.
func CleanAttachments(list []Attachment) error {
	if len(list) > MaxAttachments {
		return Errorf(CodeInvalid, "that makes %d volumes, and a sandbox takes %d", len(list), MaxAttachments)
	}
	for i := range list {
		a := &list[i]
		if a.MountPath == "" {
			a.MountPath = "/mnt/" + a.Name
		}
		if err := validateMountPath(a); err != nil {
			return err
		}
		for _, earlier := range list[:i] {
			if earlier.Name == a.Name {
				return Errorf(CodeInvalid, "volume %.80q is listed twice", a.Name)
			}
			if within(earlier.MountPath, a.MountPath) || within(a.MountPath, earlier.MountPath) {
				return Errorf(CodeInvalid, "the mount paths %q and %q overlap; give each volume a folder of its own",
					earlier.MountPath, a.MountPath)
			}
		}
	}
	return nil
}

func validateMountPath(a *Attachment) error {
	if !path.IsAbs(a.MountPath) || strings.ContainsRune(a.MountPath, 0) {
		return Errorf(CodeInvalid, "mount_path %.200q must be absolute, such as /data", a.MountPath)
	}
	a.MountPath = path.Clean(a.MountPath)
	for _, folder := range kernelFolders {
		if within(a.MountPath, folder) {
			return Errorf(CodeInvalid, "mount_path %q is in %s, which is the kernel's", a.MountPath, folder)
		}
	}
	for _, folder := range systemFolders {
		if within(folder, a.MountPath) {
			return Errorf(CodeInvalid, "a volume at %q would hide %s, which the sandbox needs", a.MountPath, folder)
		}
	}
	return nil
}
