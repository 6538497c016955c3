package gateway

import (
	"slices"
	"strings"

	"cubby/internal/core"
	"cubby/internal/network/gateway/web"
)

// Secret is a value with the hosts that may have it.
type Secret struct {
	web.Secret
	hosts []rule
}

// BindSecret takes hosts that are written as in an allow list.
func BindSecret(secret web.Secret, hosts []string) (Secret, error) {
	rules, err := parseList("hosts", hosts, parseAllowRule)
	if err == nil && len(rules) == 0 {
		err = core.Errorf(core.CodeInvalid, "a secret needs the hosts that may have it, such as api.example or *.cdn.example")
	}
	return Secret{secret, rules}, err
}

// Hosts returns the secret's hosts, each in its canonical spelling.
func (s Secret) Hosts() []string {
	texts := make([]string, len(s.hosts))
	for i, r := range s.hosts {
		texts[i] = r.text
	}
	return texts
}

func (p Policy) secretsFor(to target) (bound []web.Secret) {
	for _, secret := range p.secrets {
		if slices.ContainsFunc(secret.hosts, func(r rule) bool { return r.matchesHost(to) && r.allowsPort(to.port) }) {
			bound = append(bound, secret.Secret)
		}
	}
	return bound
}

// secretNames lists the secrets for a host as one string, so that a change in them can be detected.
func (p Policy) secretNames(to target) string {
	var names []string
	for _, secret := range p.secretsFor(to) {
		names = append(names, secret.Name)
	}
	// The HTTP login counts as a secret, so that its host's TLS is opened, and is cut when the login comes or goes.
	if p.basicLoginFor(to, true) != nil {
		names = append(names, "(HTTP login)")
	}
	return strings.Join(names, " ")
}
