package profile

import (
	"fmt"
	"strconv"
	"strings"

	"cubby/internal/core"
)

// tagOf returns the tag that names a generation and its revision in a guest, such as "login_x 2 after reset 1".
// Snapshots hold tags, so the format never changes.
func tagOf(login core.Login) string {
	tag := fmt.Sprint(login.ID, " ", login.Revision)
	if login.Resets > 0 {
		tag += resetsSuffix(login.Resets)
	}
	return tag
}

func resetsSuffix(resets int) string { return " after reset " + strconv.Itoa(resets) }

// predatesReset reports whether a tag names a generation from before the profile's latest reset or revoke.
func predatesReset(tag string, p core.Profile) bool {
	return p.Resets > 0 && !strings.HasSuffix(tag, resetsSuffix(p.Resets))
}

// loginIDOf returns the id of the generation that a tag names, whatever its revision.
func loginIDOf(tag string) string {
	id, _, _ := strings.Cut(tag, " ")
	return id
}
