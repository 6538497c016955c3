package disk

import (
	"errors"
	"io/fs"
	"os"
)

// Exists is false only if a path is known to be absent. A path that cannot be read counts as present, so that a caller
// meets the real error and does not replace the data.
func Exists(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}
