package specfile

import (
	"math"
	"regexp"
	"strconv"
	"strings"

	"cubby/internal/sys/yamlfile"
)

const (
	maxCPU = 256
	// A size below minSizeMB is most likely GiB with the unit left out.
	minSizeMB = 128
	maxSizeMB = 1 << 20
)

// quantity has at most two decimals, because 4.096 is a whole number in much of the world.
var quantity = regexp.MustCompile(`^([-+]?\d+(?:_\d+)*(?:\.\d{1,2})?)[\s\p{Zs}]*([a-z]*)$`)

// mebibytesIn reads GB as GiB, as Docker and QEMU do.
var mebibytesIn = map[string]float64{
	"": 1, "m": 1, "mb": 1, "mi": 1, "mib": 1,
	"g": 1 << 10, "gb": 1 << 10, "gi": 1 << 10, "gib": 1 << 10,
	"t": 1 << 20, "tb": 1 << 20, "ti": 1 << 20, "tib": 1 << 20,
}

func splitQuantity(text string) (number float64, unit string, ok bool) {
	match := quantity.FindStringSubmatch(strings.ToLower(text))
	if match == nil {
		return 0, "", false
	}
	number, err := strconv.ParseFloat(strings.ReplaceAll(match[1], "_", ""), 64)
	return number, match[2], err == nil
}

func readCPU(f yamlfile.Field) (int, error) {
	text, err := readWord(f, "2")
	if err != nil {
		return 0, err
	}
	count, unit, ok := splitQuantity(text)
	if !ok || unit != "" || count != math.Trunc(count) || count < 1 || count > maxCPU {
		return 0, yamlfile.ErrorAt(f.Line,
			"cpu: %q is not a number of processors; write a whole number from 1 to %d", text, maxCPU)
	}
	return int(count), nil
}

// readSize returns a size in MiB, rounded up.
func readSize(f yamlfile.Field) (int, error) {
	text, err := readWord(f, "4096")
	if err != nil {
		return 0, err
	}
	number, unit, ok := splitQuantity(text)
	scale, known := mebibytesIn[unit]
	if !ok || !known {
		return 0, yamlfile.ErrorAt(f.Line,
			"%s: %q is not a size; write MiB with no separators (4096), or add a unit (4 GiB, 1.5G)", f.Key, text)
	}
	size := math.Ceil(number * scale)
	if size < minSizeMB || size > maxSizeMB {
		return 0, yamlfile.ErrorAt(f.Line,
			"%s: %q is out of range; write from %d MiB to 1 TiB, as MiB (4096) or with a unit (4 GiB)", f.Key, text, minSizeMB)
	}
	return int(size), nil
}
