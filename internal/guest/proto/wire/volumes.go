package wire

import (
	"errors"
	"fmt"
	"syscall"
)

// OnGVisor is the argument that tells the agent which kernel it is on.
const OnGVisor = "--gvisor"

// VolumeDir is where a guest on gVisor finds the volume that a VM has as a drive. Snapshots hold these paths.
func VolumeDir(drive int) string { return fmt.Sprint("/dev/.cubby/volume", drive) }

// DamagedVolume is the format of the error for a volume that does not mount. It takes the mount path.
const DamagedVolume = "the file system of the volume for %s is damaged; reset the volume, or use a clone from before"

// IsDamage reports whether a mount failed because of what is on the drive.
func IsDamage(err error) bool {
	return errors.Is(err, syscall.EINVAL) || errors.Is(err, syscall.EUCLEAN) || errors.Is(err, syscall.EBADMSG)
}

// MaxVolumes is how many volumes a guest has drives for. Snapshots depend on it, so it can never change.
const MaxVolumes = 4
