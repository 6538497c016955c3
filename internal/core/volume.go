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
	ID, Tenant, Name string
	SizeMB           int
	Reason           string
	// OwnerID, if set, is the fork that it was cloned for, and ends with.
	OwnerID               string
	CreatedAt, LastUsedAt time.Time

	// Host is the one of a fleet that has its file, if any.
	Host string
	// ParcelID names its copy in the bucket, which was made at Stamp, after Uploaded of the Changes that it may have had.
	ParcelID                 string
	Changes, Uploaded, Stamp int64
}

// Attachment is a volume in a sandbox. Its place in the sandbox's list is its drive.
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

// A mount cannot hide these, or lie in the first three.
var (
	kernelFolders = []string{"/proc", "/sys", "/dev"}
	systemFolders = []string{"/bin", "/sbin", "/lib", "/lib64", "/usr/bin", "/usr/sbin", "/usr/lib", "/etc", "/tmp", "/opt/cubby"}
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
				return Errorf(CodeInvalid, "the mount paths %q and %q overlap; give each volume a folder of its own", earlier.MountPath, a.MountPath)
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
