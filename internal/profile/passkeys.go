package profile

import (
	"cmp"
	"context"
	"slices"

	"cubby/internal/browser"
	"cubby/internal/core"
	"cubby/internal/storage/store"
)

const (
	maxPasskeys = 8
	// signaturesPerLogin is more than one login asks of a passkey.
	signaturesPerLogin = 100
)

// passkeyRing is a profile's passkeys. Like its password, it is stored only encrypted, and enters only sandboxes that log in.
type passkeyRing struct {
	Keys []browser.Passkey `json:"keys"`
	// FormURL is where the login began at which the newest was enrolled, and User is the form's user at that time, if it had one.
	FormURL string `json:"form_url"`
	User    string `json:"user,omitempty"`
}

func (m *Manager) passkeysOf(p core.Profile) (ring passkeyRing, err error) {
	if len(p.Passkeys.Sealed) > 0 {
		err = m.open("passkeys", p.ID, p.Passkeys.Sealed, &ring)
	}
	return ring, err
}

// usablePasskeys returns none that would log another user in, and none for a machine that every fork is a copy of.
func (m *Manager) usablePasskeys(p core.Profile) (passkeyRing, error) {
	ring, err := m.passkeysOf(p)
	if p.KeepMachine || (ring.User != "" && p.User != "" && ring.User != p.User) {
		ring.Keys = nil
	}
	return ring, err
}

// changePasskeys stores what amend makes of a profile's passkeys, in one step with reading them.
func (m *Manager) changePasskeys(ctx context.Context, profileID string, amend func(*passkeyRing)) error {
	var failure error
	_, err := m.Store.ChangeProfile(ctx, profileID, store.ProfileChange{Amend: func(p *core.Profile) {
		var ring passkeyRing
		if ring, failure = m.passkeysOf(*p); failure != nil {
			return
		}
		amend(&ring)
		var stored core.Passkeys
		if stored.Sealed, failure = m.seal("passkeys", p.ID, ring); failure != nil {
			return
		}
		for _, key := range ring.Keys {
			stored.Sites = append(stored.Sites, key.RPID)
		}
		p.Passkeys = stored
	}})
	return cmp.Or(err, failure)
}

// reserveSignatures raises the stored counts before a login uses the passkeys with their old ones.
// A site takes a count that has not risen for a cloned key, and a crash could otherwise lose a rise.
func (m *Manager) reserveSignatures(ctx context.Context, profileID string) error {
	return m.changePasskeys(ctx, profileID, func(ring *passkeyRing) {
		for i := range ring.Keys {
			ring.Keys[i].SignCount += signaturesPerLogin
		}
	})
}

// newPasskeys returns those of held that are not among known.
func newPasskeys(held, known []browser.Passkey) []browser.Passkey {
	return slices.DeleteFunc(slices.Clone(held), func(key browser.Passkey) bool {
		return slices.ContainsFunc(known, func(other browser.Passkey) bool { return other.ID == key.ID })
	})
}

// keepPasskeys adds those that a person has enrolled during a login that began at formURL.
func (j *job) keepPasskeys(enrolled []browser.Passkey, formURL string) error {
	if len(enrolled) == 0 {
		return nil
	}
	return j.changePasskeys(j.ctx, j.profile.ID, func(ring *passkeyRing) {
		if ring.User != j.profile.User {
			ring.Keys = nil
		}
		keys := slices.Concat(ring.Keys, newPasskeys(enrolled, ring.Keys))
		*ring = passkeyRing{Keys: keys[max(0, len(keys)-maxPasskeys):], FormURL: formURL, User: j.profile.User}
	})
}

// ForgetPasskeys deletes a profile's passkeys.
func (m *Manager) ForgetPasskeys(ctx context.Context, tenant, name string) (Outcome, error) {
	return m.operate(ctx, tenant, name, m.work, func(j *job, _ *Outcome) error {
		return j.change(store.ProfileChange{Amend: func(p *core.Profile) { p.Passkeys = core.Passkeys{} }})
	})
}
