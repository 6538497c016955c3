package core

import (
	"regexp"
	"strings"
)

const (
	// The kernel takes no single variable above 128 KiB.
	maxEnvBytes      = 120 << 10
	maxMetadataBytes = 16 << 10
)

var namePattern = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{0,63}$`)

// ValidateName checks the name of a template, a tenant, a snapshot, a volume or a profile.
func ValidateName(kind, name string) error {
	if !namePattern.MatchString(name) {
		return Errorf(CodeInvalid, "%s name %.80q must be 1 to 64 lower-case letters, digits, dots, dashes or underscores, "+
			"and start with a letter or digit", kind, name)
	}
	return nil
}

// ValidateEnv checks variables. Its errors never hold a value, which may be a secret.
func ValidateEnv(env map[string]string) error {
	total := 0
	for name, value := range env {
		if name == "" || strings.ContainsAny(name, "=\x00") {
			shown, _, _ := strings.Cut(name, "=")
			return Errorf(CodeInvalid, "env: the name that starts with %.40q is empty, or has a '=' or a NUL in it", shown)
		}
		if strings.ContainsRune(value, 0) {
			return Errorf(CodeInvalid, "env: the value of %.80q has a NUL in it", name)
		}
		total += len(name) + len(value) + 2
	}
	if total > maxEnvBytes {
		return Errorf(CodeTooLarge, "env is %d bytes, and the limit is %d; put large values in a file", total, maxEnvBytes)
	}
	return nil
}

// ValidateMetadata bounds a sandbox's labels.
func ValidateMetadata(metadata map[string]string) error {
	total := 0
	for name, value := range metadata {
		total += len(name) + len(value)
	}
	if total > maxMetadataBytes {
		return Errorf(CodeTooLarge, "metadata is %d bytes, and the limit is %d", total, maxMetadataBytes)
	}
	return nil
}

// ValidateText refuses a NUL, which would silently cut a command or a path short.
func ValidateText(field, text string) error {
	if strings.ContainsRune(text, 0) {
		return Errorf(CodeInvalid, "%s has a NUL byte in it", field)
	}
	return nil
}
