package core

import "strings"

// IsInteractiveLoginID tells the id of an interactive login from the id of a sandbox. A live link may name either.
func IsInteractiveLoginID(id string) bool { return strings.HasPrefix(id, "il-") }
