package rules

import (
	"regexp"
	"strings"
)

// anyUUID, as a segment of a rule's path, stands for one UUID. A star would also match every path below it.
const anyUUID = "{uuid}"

var uuid = regexp.MustCompile(`^(?i:[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})$`)

// withAnyUUID puts anyUUID in the place of each segment of a path that is a UUID.
func withAnyUUID(path string) string {
	segments := strings.Split(path, "/")
	for i, segment := range segments {
		if uuid.MatchString(segment) {
			segments[i] = anyUUID
		}
	}
	return strings.Join(segments, "/")
}

// matchesPath reports whether a path matches one of the pattern's two globs.
func (p urlPattern) matchesPath(pattern glob, path string) bool {
	return pattern.matches(path) || (strings.Contains(p.rawPath, anyUUID) && pattern.matches(withAnyUUID(path)))
}
