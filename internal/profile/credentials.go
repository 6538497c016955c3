package profile

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/charmap"

	"cubby/internal/core"
	"cubby/internal/network/egress"
	"cubby/internal/network/gateway/mask"
)

// minScrubbedLength is the shortest secret that is searched for in cookies and storage.
// A shorter one could match a token by chance.
const minScrubbedLength = 6

// The keys of a form's values in credentials.values.
const (
	passwordKey = "password"
	totpKey     = "totp"
)

// These patterns tell a script's secret that is only the user's name, which sites have every right to store.
var (
	suggestsUserName = regexp.MustCompile(`(?i)user|mail|login|account|name`)
	suggestsSecret   = regexp.MustCompile(`(?i)pass|pw|secret|token|key|seed|otp|pin`)
)

// credentials are a recipe's secrets, decrypted for one login.
type credentials struct {
	// values are a script's variables, or a form's password and TOTP seed.
	values map[string]string
	// hosts are the only hosts that the secrets may go to. They are nil if the recipe names no stored secret.
	hosts []string
	// masked are the values that no message may show.
	masked mask.Set
	// scrubbed are the values that no cookie or storage of a generation may hold.
	scrubbed mask.Set
	// digest changes with anything that could make a failed login work.
	digest string
}

// credentialsOf reads the secrets that a recipe needs.
func (s *services) credentialsOf(ctx context.Context, tenant string, recipe Recipe) (credentials, error) {
	c := credentials{values: map[string]string{}}
	var masked, scrubbed []string
	for name, credential := range recipe.credentials() {
		value := credential.Value
		if credential.Secret != "" {
			stored, hosts, err := s.egress.LoginSecret(ctx, tenant, credential.Secret)
			if err != nil {
				return credentials{}, err
			}
			value = stored
			// A TOTP seed never leaves the server, so its hosts add nothing.
			if recipe.Form == nil || name == passwordKey {
				c.hosts = append(c.hosts, hosts...)
			}
		}
		c.values[name] = value
		masked = append(masked, value)
		isUserName := suggestsUserName.MatchString(name) && !suggestsSecret.MatchString(name)
		if !isUserName {
			scrubbed = append(scrubbed, spellingsToScrub(value)...)
		}
	}
	c.masked = mask.New(masked...)
	c.scrubbed = mask.New(scrubbed...)

	text, err := json.Marshal([]any{recipe.Script, recipe.Form, c.values})
	if err != nil {
		return credentials{}, fmt.Errorf("digest the login's credentials: %w", err)
	}
	c.digest = fmt.Sprintf("%.16x", s.key.Derive("credentials "+string(text)))

	form := recipe.Form
	if form != nil && c.hosts != nil && !egress.NetworkAllows(core.Network{Allow: c.hosts}, form.URL) {
		return credentials{}, invalid("secret %s is not for %s, where the form is; store it again with that host",
			form.Password.Secret, hostOf(form.URL))
	}
	return c, nil
}

// credentials returns the credentials that a login needs, by their keys in credentials.values.
func (r *Recipe) credentials() map[string]Credential {
	needed := map[string]Credential{}
	switch {
	case r.Form != nil:
		needed[passwordKey] = r.Form.Password
		needed[totpKey] = r.Form.TOTP
	case r.Script != nil:
		for _, name := range r.Script.Secrets {
			needed[name] = Credential{Secret: name}
		}
	}
	return needed
}

// asURIComponent turns the result of url.QueryEscape into that of JavaScript's encodeURIComponent.
var asURIComponent = strings.NewReplacer("+", "%20", "%21", "!", "%27", "'", "%28", "(", "%29", ")", "%2A", "*")

// spellingsToScrub returns a secret as it is, as the bytes that a page's btoa encodes, and as encodeURIComponent
// spells it. It returns nothing for a secret that is too short to search for.
func spellingsToScrub(secret string) []string {
	if len(secret) < minScrubbedLength {
		return nil
	}
	latin1, _ := charmap.ISO8859_1.NewEncoder().String(secret) // where this fails, so does btoa
	return []string{secret, latin1, asURIComponent.Replace(url.QueryEscape(secret))}
}
