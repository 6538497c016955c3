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

// minScrubbed keeps a very short value from matching tokens by chance.
const minScrubbed = 6

// A script's secret may be the user's name, which sites have every right to store.
var (
	namesUser   = regexp.MustCompile(`(?i)user|mail|login|account|name`)
	namesSecret = regexp.MustCompile(`(?i)pass|pw|secret|token|key|seed|otp|pin`)
)

// credentials are a recipe's secrets, opened for one login.
type credentials struct {
	// values are a script's variables, or a form's "password" and "totp".
	values map[string]string
	// hosts are all that the secrets may go to. They are nil if there are no secrets.
	hosts []string
	// hidden is masked in what is said of the login, and unkept is what no state may hold.
	hidden, unkept mask.Set
	// digest changes with anything that could make a failed login work.
	digest string
}

func (m *Manager) credentialsOf(ctx context.Context, tenant string, recipe Recipe) (c credentials, err error) {
	wanted := map[string]Credential{}
	if recipe.Form != nil {
		wanted["password"], wanted["totp"] = recipe.Form.Password, recipe.Form.TOTP
	} else if recipe.Script != nil {
		for _, name := range recipe.Script.Secrets {
			wanted[name] = Credential{Secret: name}
		}
	}
	c.values = map[string]string{}
	var all, unkept []string
	for name, credential := range wanted {
		if credential.Secret != "" {
			var hosts []string
			if credential.Value, hosts, err = m.Egress.LoginSecret(ctx, tenant, credential.Secret); err != nil {
				return c, err
			}
			// A seed never leaves the server, so its hosts add nothing.
			if recipe.Form == nil || name == "password" {
				c.hosts = append(c.hosts, hosts...)
			}
		}
		c.values[name], all = credential.Value, append(all, credential.Value)
		if len(credential.Value) >= minScrubbed && (!namesUser.MatchString(name) || namesSecret.MatchString(name)) {
			unkept = append(unkept, scriptSpellings(credential.Value)...)
		}
	}
	c.hidden, c.unkept = mask.New(all...), mask.New(unkept...)
	text, err := json.Marshal([]any{recipe.Script, recipe.Form, c.values})
	c.digest = fmt.Sprintf("%.16x", m.Key.Derive("credentials "+string(text)))
	if form := recipe.Form; err == nil && form != nil && c.hosts != nil && !egress.NetworkAllows(core.Network{Allow: c.hosts}, form.URL) {
		err = invalid("secret %s is not for %s, where the form is; store it again with that host", form.Password.Secret, hostOf(form.URL))
	}
	return c, err
}

// scriptSpellings adds what a page's btoa and encodeURIComponent start from, or make.
func scriptSpellings(value string) []string {
	latin1, _ := charmap.ISO8859_1.NewEncoder().String(value) // btoa fails where this does
	return []string{value, latin1, strings.NewReplacer("+", "%20", "%21", "!", "%27", "'", "%28", "(", "%29", ")", "%2A", "*").Replace(url.QueryEscape(value))}
}
