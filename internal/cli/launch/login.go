package launch

import (
	"context"
	"slices"
	"strings"

	"cubby/client"
)

// WillLogIn reports whether the next use of a profile begins with a login.
func WillLogIn(profile client.Profile) bool {
	return profile.LoginMethod != "cookies" && (profile.Status == "new" || profile.Status == "login_required")
}

// NoteLogin tells the user that the command is waiting for a login.
func (l Launcher) NoteLogin(profile string) {
	l.Note("logging in to profile %s, which takes some seconds", profile)
}

// NoteLearntHosts shows a profile's allow list, if a login has just set or changed it.
// The argument is the profile from before the login.
func (l Launcher) NoteLearntHosts(ctx context.Context, before client.Profile) {
	if before.Network == nil || !before.Network.Learnt {
		return
	}
	profile, err := l.Client.GetProfile(ctx, before.Name)
	if err != nil || profile.Network == nil {
		return // the note is only information
	}
	if hosts := profile.Network.Allow; before.Generation == 0 || !slices.Equal(hosts, before.Network.Allow) {
		l.Note("profile %s reaches only the hosts that its login used: %s", profile.Name, strings.Join(hosts, ", "))
	}
}
