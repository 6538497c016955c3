package egress

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode"

	"golang.org/x/net/http/httpguts"

	"cubby/internal/core"
	"cubby/internal/network/gateway"
	"cubby/internal/network/gateway/web"
	"cubby/internal/storage/store"
)

// SecretRequest is a secret as its owner wrote it. For one that exists, what is nil stays as it is.
type SecretRequest struct {
	Value            string
	Hosts, Headers   []string
	AnyHeader, Login *bool
}

// A sealed value opens only as the secret that it was stored for.
func secretPurpose(tenant, name string) string { return "secret " + tenant + " " + name }

// StandIn returns what guests hold in a secret's place. It never changes, so a process in
// a snapshot has the right one, and it cannot be guessed, so a web page does not.
func (w *Warden) StandIn(tenant, name string) string {
	return fmt.Sprintf("cubby_standin_%.16x", w.Key.Derive("stand-in "+tenant+" "+name))
}

// PutSecret stores or rotates a secret, and returns when running sandboxes use the new value.
// The value is always needed: or else a secret could be bound to a host, or let into a header, that reads it out.
func (w *Warden) PutSecret(ctx context.Context, tenant, name string, request SecretRequest) (secret core.Secret, err error) {
	value, valueErr := cleanValue(request.Value)
	headers, headersErr := cleanHeaders(request.Headers)
	if err := cmp.Or(core.ValidateSecretName(name), valueErr, headersErr); err != nil {
		return secret, err
	}
	if len(headers) > 0 && request.AnyHeader != nil && *request.AnyHeader {
		return secret, core.Errorf(core.CodeInvalid, "headers limits where a secret goes, and any_header lifts the limit; give only one")
	}
	err = w.change(ctx, tenant, using(name), func() error {
		old, err := w.Store.Secret(ctx, tenant, name)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
		secret = old
		if request.Hosts != nil {
			secret.Hosts = request.Hosts
		}
		if request.Headers != nil {
			secret.Headers, secret.AnyHeader = headers, false
		}
		if request.AnyHeader != nil {
			secret.AnyHeader = *request.AnyHeader
		}
		if secret.AnyHeader {
			secret.Headers = nil
		}
		if request.Login != nil {
			secret.Login = *request.Login
		}
		bound, err := gateway.BindSecret(web.Secret{}, secret.Hosts)
		if err != nil {
			return err
		}
		secret.Tenant, secret.Name, secret.Hosts = tenant, name, bound.Hosts()
		secret.SealedEarlier = w.sealEarlierValues(old, value, secret.Hosts)
		secret.SealedValue, secret.UpdatedAt = w.Key.Seal(secretPurpose(tenant, name), []byte(value)), time.Now().UTC().Truncate(time.Millisecond)
		secret.CreatedAt = cmp.Or(secret.CreatedAt, secret.UpdatedAt)
		return w.Store.PutSecret(ctx, secret)
	})
	return secret, w.spread(ctx, tenant, "", err)
}

// cleanValue drops the line's end that a file or a command leaves. Its errors never quote the value.
func cleanValue(value string) (string, error) {
	switch value = strings.TrimRight(value, "\r\n"); {
	case strings.TrimSpace(value) == "":
		return "", core.Errorf(core.CodeInvalid, "the secret's value is empty")
	case len(value) > core.MaxSecretBytes:
		return "", core.Errorf(core.CodeTooLarge, "the secret's value is %d bytes, and the limit is %d", len(value), core.MaxSecretBytes)
	case strings.ContainsFunc(value, unicode.IsControl):
		return "", core.Errorf(core.CodeInvalid, "the secret's value has a line break, a tab or another control character in it, which a header cannot carry")
	}
	return value, nil
}

func cleanHeaders(typed []string) (names []string, err error) {
	for _, list := range typed {
		for name := range strings.SplitSeq(list, ",") {
			if name = strings.TrimSpace(name); !httpguts.ValidHeaderFieldName(name) {
				// Not quoted: a whole header may have been pasted.
				return nil, core.Errorf(core.CodeInvalid, "headers takes only the names of headers, such as Authorization")
			}
			names = append(names, http.CanonicalHeaderKey(name))
		}
	}
	return names, nil
}

// Secret returns a secret's record.
func (w *Warden) Secret(ctx context.Context, tenant, name string) (core.Secret, error) {
	secret, err := w.Store.Secret(ctx, tenant, name)
	return secret, explainMissing(name, err)
}

// DeleteSecret returns when no sandbox can use the secret, on a connection that is open either.
func (w *Warden) DeleteSecret(ctx context.Context, tenant, name string) error {
	return w.spread(ctx, tenant, "", w.change(ctx, tenant, using(name), func() error { return explainMissing(name, w.Store.DeleteSecret(ctx, tenant, name)) }))
}

func explainMissing(name string, err error) error {
	if errors.Is(err, store.ErrNotFound) {
		return cmp.Or(core.ValidateSecretName(name), core.Errorf(core.CodeSecretNotFound, "there is no secret %s; store it with: cubby secret set %[1]s --host HOST", name))
	}
	return err
}

func using(name string) func(*Watch) bool {
	return func(watch *Watch) bool { return slices.Contains(watch.secrets, name) }
}

// RequireSecrets fails unless each of the secrets exists, and can be read.
func (w *Warden) RequireSecrets(ctx context.Context, tenant string, names []string) error {
	for _, name := range names {
		if _, err := w.openSecret(ctx, tenant, name); err != nil {
			return err
		}
	}
	return nil
}

func (w *Warden) readSecret(ctx context.Context, tenant, name string) (core.Secret, string, error) {
	stored, err := w.Secret(ctx, tenant, name)
	if err != nil {
		return stored, "", err
	}
	value, err := w.Key.Open(secretPurpose(tenant, name), stored.SealedValue)
	if err != nil {
		return stored, "", core.Errorf(core.CodeSecretNotFound, "secret %s cannot be read: %v; store it again", name, err)
	}
	return stored, string(value), nil
}

func (w *Warden) openSecret(ctx context.Context, tenant, name string) (gateway.Secret, error) {
	stored, value, err := w.readSecret(ctx, tenant, name)
	if err != nil {
		return gateway.Secret{}, err
	}
	// A header loses the spaces around it, so a site would echo another text than the one that is masked.
	return gateway.BindSecret(web.Secret{
		Name: name, StandIn: w.StandIn(tenant, name), Value: strings.Trim(value, " "),
		Headers: stored.Headers, AnyHeader: stored.AnyHeader, Earlier: w.earlierValues(stored),
	}, stored.Hosts)
}

// LoginSecret returns the value of a secret that a login sandbox may be given, and the hosts that may have it.
func (w *Warden) LoginSecret(ctx context.Context, tenant, name string) (value string, hosts []string, err error) {
	stored, value, err := w.readSecret(ctx, tenant, name)
	if err == nil && !stored.Login {
		return "", nil, core.Errorf(core.CodeInvalid, `secret %s was not stored with "login": true, so no sandbox may have its value; store it again with: cubby secret set %[1]s --login`, name)
	}
	return value, stored.Hosts, err
}

// secretsOf leaves out those that have been deleted since the sandbox named them.
func (w *Warden) secretsOf(ctx context.Context, record core.Sandbox) (secrets []gateway.Secret, err error) {
	if !w.trusts(record.Isolation) {
		return nil, nil // a guest that a former server started is adopted, without them
	}
	for _, name := range record.Secrets {
		secret, err := w.openSecret(ctx, record.Tenant, name)
		if err == nil {
			secrets = append(secrets, secret)
		} else if core.CodeOf(err) != core.CodeSecretNotFound {
			return nil, err
		}
	}
	return secrets, nil
}
