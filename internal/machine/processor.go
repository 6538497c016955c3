package machine

import (
	"crypto/sha256"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// ProcessorModel names the host's processor.
func ProcessorModel() string {
	model, _, _ := strings.Cut(hostProcessor(), "\n")
	_, model, _ = strings.Cut(model, ": ")
	return model
}

// Processor returns the processor's model and a digest of its features. A guest's saved memory depends on both.
func Processor() string {
	_, features, _ := strings.Cut(hostProcessor(), "\n")
	return fmt.Sprintf("%s (features %.4x)", ProcessorModel(), sha256.Sum256([]byte(features)))
}

// ProcessorHas reports whether the host's processor has a feature, named as in /proc/cpuinfo.
func ProcessorHas(feature string) bool {
	_, features, _ := strings.Cut(hostProcessor(), "\n")
	return slices.Contains(strings.Fields(features), feature)
}

var hostProcessor = sync.OnceValue(func() string {
	cpuinfo, _ := os.ReadFile("/proc/cpuinfo") // Linux always has it
	first, _, _ := strings.Cut(string(cpuinfo), "\n\n")
	var description string
	for line := range strings.Lines(first) {
		if strings.HasPrefix(line, "model name") || strings.HasPrefix(line, "flags") {
			description += line
		}
	}
	return description
})

// HostKernel returns the release of the host's kernel.
func HostKernel() string {
	var system unix.Utsname
	_ = unix.Uname(&system) // it fails only for a bad address
	return unix.ByteSliceToString(system.Release[:])
}
