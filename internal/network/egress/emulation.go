package egress

import (
	"maps"
	"path"
	"regexp"
	"slices"

	"cubby/internal/core"
	"cubby/internal/guest/proto/wire"
)

// credentialName matches the names that people give to variables which hold credentials.
var credentialName = regexp.MustCompile(`(?i)(^|_)(\w*password|passwd|passphrase|pass|\w*secret|\w*token|` +
	`api_?key|access_key|private_key|credentials?|cookies?)(_|$)`)

// CredentialIn names the first kind of credential that a sandbox with these variables has or uses, or returns "".
func CredentialIn(record core.Sandbox, env map[string]string) string {
	switch {
	case len(record.Secrets) > 0:
		return "secrets"
	case record.ProfileID != "":
		return "logins"
	case record.Network.Learnt:
		return "cookies"
	case len(record.Proxy.SealedLogin) > 0:
		return "proxy with a password"
	case HasBrowserVolume(record.Volumes):
		return "browser's volume, which holds cookies"
	}
	return CredentialInEnv(env)
}

// HasBrowserVolume reports whether any of the volumes holds the browser's profile, and so its cookies.
func HasBrowserVolume(volumes []core.Attachment) bool {
	return slices.ContainsFunc(volumes, func(volume core.Attachment) bool {
		volume.MountPath = path.Clean(volume.MountPath) // a request's paths are as they were typed
		return volume.Covers(wire.BrowserProfile)
	})
}

// CredentialInEnv names the first variable that seems to hold a credential, or returns "".
func CredentialInEnv(env map[string]string) string {
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if credentialName.MatchString(name) {
			return "credentials, as the variable " + name + " seems to be"
		}
	}
	return ""
}

// MayHold refuses a credential for an emulated guest, since emulation is no security boundary.
// The credential is a description from CredentialIn; "" means that there is none.
func (m *Manager) MayHold(credential string, isolation core.Isolation) error {
	if credential == "" || m.trusts(isolation) {
		return nil
	}
	return core.Errorf(core.CodeIsolationUnavailable,
		"this host only emulates its guests, which is no security boundary, so it gives them no %s; "+
			"see cubby doctor, or accept that with --driver qemu", credential)
}

// trusts reports whether guests with this isolation may have credentials.
func (m *Manager) trusts(isolation core.Isolation) bool {
	return isolation != core.Emulated || m.SecretsOnEmulation
}
