package profile

import (
	"context"
	"fmt"
	"slices"

	"cubby/internal/browser"
	"cubby/internal/core"
)

const (
	maxPasskeys = 8
	// signaturesPerLogin is more signatures than one login asks of a passkey.
	signaturesPerLogin = 100
)

// passkeySet is a profile's passkeys. Like a password, it is stored only encrypted, and enters only the sandboxes that
// log in.
type passkeySet struct {
	Keys []browser.Passkey `json:"keys"`
	// FormURL is the first page of the login in which the newest passkey was enrolled.
	FormURL string `json:"form_url"`
	// User is the user that the profile's form had at that time, if any.
	User string `json:"user,omitempty"`
}

// canKeepPasskeys reports whether a profile's logins could use a passkey without giving it to the profile's forks.
func canKeepPasskeys(p core.Profile) bool { return p.Method != core.ByScript && !p.KeepMachine }

func (s *services) passkeysOf(p core.Profile) (passkeySet, error) {
	var set passkeySet
	if len(p.Passkeys.Sealed) == 0 {
		return set, nil
	}
	err := s.openJSON("passkeys", p.ID, p.Passkeys.Sealed, &set)
	return set, err
}

// usablePasskeys returns the passkeys that a login may use. There are none if they would log another user in,
// or if every fork is a copy of the machine that logs in.
func (s *services) usablePasskeys(p core.Profile) (passkeySet, error) {
	set, err := s.passkeysOf(p)
	if err != nil {
		return passkeySet{}, err
	}
	if p.KeepMachine || areDifferentUsers(set.User, p.User) {
		set.Keys = nil
	}
	return set, nil
}

// changePasskeys edits a profile's stored passkeys in one transaction.
func (s *services) changePasskeys(ctx context.Context, profileID string, edit func(*passkeySet)) error {
	var editErr error
	_, err := s.amend(ctx, profileID, func(p *core.Profile) { editErr = s.editPasskeys(p, edit) })
	if err != nil {
		return fmt.Errorf("store the profile's passkeys: %w", err)
	}
	return editErr
}

// editPasskeys decrypts, edits and encrypts a profile's passkeys. If it fails, the profile is unchanged.
func (s *services) editPasskeys(p *core.Profile, edit func(*passkeySet)) error {
	set, err := s.passkeysOf(*p)
	if err != nil {
		return err
	}
	edit(&set)
	sealed, err := s.sealJSON("passkeys", p.ID, set)
	if err != nil {
		return err
	}
	p.Passkeys = core.Passkeys{Sealed: sealed}
	for _, key := range set.Keys {
		p.Passkeys.Sites = append(p.Passkeys.Sites, key.RPID)
	}
	return nil
}

// reserveSignatures raises the stored signature counts, before a login uses the passkeys with their old counts.
// A site takes a count that has not risen as a sign of a cloned key, and a crash could otherwise lose a rise.
func (s *services) reserveSignatures(ctx context.Context, profileID string) error {
	return s.changePasskeys(ctx, profileID, func(set *passkeySet) {
		for i := range set.Keys {
			set.Keys[i].SignCount += signaturesPerLogin
		}
	})
}

// newPasskeys returns the keys that are not among known.
func newPasskeys(keys, known []browser.Passkey) []browser.Passkey {
	return filter(keys, func(key browser.Passkey) bool {
		return !slices.ContainsFunc(known, func(other browser.Passkey) bool { return other.ID == key.ID })
	})
}

// addPasskeys stores the passkeys that a person has enrolled during a login that began at formURL.
func (j *job) addPasskeys(enrolled []browser.Passkey, formURL string) error {
	if len(enrolled) == 0 {
		return nil
	}
	return j.changePasskeys(j.ctx, j.profile.ID, func(set *passkeySet) {
		if set.User != j.profile.User {
			set.Keys = nil
		}
		keys := slices.Concat(set.Keys, newPasskeys(enrolled, set.Keys))
		*set = passkeySet{Keys: keys[max(0, len(keys)-maxPasskeys):], FormURL: formURL, User: j.profile.User}
	})
}

// ForgetPasskeys deletes a profile's passkeys.
func (m *Manager) ForgetPasskeys(ctx context.Context, tenant, name string) (Outcome, error) {
	return m.operate(ctx, tenant, name, jobLockOnly, func(j *job, _ *Outcome) error {
		return j.update(func(p *core.Profile) { p.Passkeys = core.Passkeys{} })
	})
}
