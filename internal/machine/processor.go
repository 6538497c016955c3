package machine

import (
	"crypto/sha256"
	"fmt"
	"os"
	"strings"
	"sync"
)

// ProcessorModel names the host's processor.
func ProcessorModel() string {
	model, _, _ := strings.Cut(hostProcessor(), "\n")
	_, model, _ = strings.Cut(model, ": ")
	return model
}

// Processor adds its features, on which the memory of a guest that runs on it depends.
func Processor() string {
	_, features, _ := strings.Cut(hostProcessor(), "\n")
	return fmt.Sprintf("%s (features %.4x)", ProcessorModel(), sha256.Sum256([]byte(features)))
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
