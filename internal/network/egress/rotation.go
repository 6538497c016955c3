package egress

import (
	"slices"
	"strings"

	"cubby/internal/core"
)

const (
	// maxEarlierValues is how many of a secret's earlier values are masked. Each makes every reply slower to search.
	maxEarlierValues = 3
	// minEarlierLength keeps a placeholder such as "test" from being masked on every page after it has been replaced.
	minEarlierLength = 9
)

func earlierPurpose(tenant, name string) string {
	return "earlier values of " + secretPurpose(tenant, name)
}

// earlierValues returns the values that a secret had before its current one, newest first.
func (m *Manager) earlierValues(secret core.Secret) []string {
	lines, err := m.Key.Open(earlierPurpose(secret.Tenant, secret.Name), secret.SealedEarlier)
	if err != nil {
		return nil // the secret has never been rotated, or was rotated under another key
	}
	return strings.Split(string(lines), "\n")
}

// sealEarlierValues returns the SealedEarlier of a secret that is being given a value and hosts.
// A site may repeat an old value that still works, so replies are masked for it too.
func (m *Manager) sealEarlierValues(old core.Secret, value string, hosts []string) []byte {
	// A host can tell from the masking which texts are secret, and a new host was never trusted with the old values.
	if slices.ContainsFunc(hosts, func(host string) bool { return !slices.Contains(old.Hosts, host) }) {
		return nil
	}
	earlier := m.earlierValues(old)
	if replaced, err := m.Key.Open(secretPurpose(old.Tenant, old.Name), old.SealedValue); err == nil {
		earlier = slices.Insert(earlier, 0, strings.Trim(string(replaced), " "))
	}
	earlier = slices.DeleteFunc(earlier, func(each string) bool {
		return len(each) < minEarlierLength || each == strings.Trim(value, " ")
	})
	if len(earlier) == 0 {
		return nil
	}
	earlier = earlier[:min(len(earlier), maxEarlierValues)]
	return m.Key.Seal(earlierPurpose(old.Tenant, old.Name), []byte(strings.Join(earlier, "\n")))
}
