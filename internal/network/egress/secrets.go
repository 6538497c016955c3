package egress

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"
	"unicode"

	"golang.org/x/net/http/httpguts"

	"cubby/internal/core"
	"cubby/internal/network/gateway"
	"cubby/internal/network/gateway/web"
	"cubby/internal/storage/store"
)

// SecretRequest is a secret as its owner wrote it. If the secret exists, a nil field keeps its stored value.
type SecretRequest struct {
	Value            string
	Hosts, Headers   []string
	AnyHeader, Login *bool
}

// secretPurpose ties an encrypted value to its tenant and name, so that it cannot be decrypted as another secret.
func secretPurpose(tenant, name string) string { return "secret " + tenant + " " + name }

// StandIn returns the placeholder that guests hold in a secret's place. It never changes, so a process in
// a snapshot still has the right placeholder. It cannot be guessed, so a web page cannot use the secret.
func (m *Manager) StandIn(tenant, name string) string {
	return fmt.Sprintf("cubby_standin_%.16x", m.Key.Derive("stand-in "+tenant+" "+name))
}

// PutSecret stores or rotates a secret, and returns when running sandboxes use the new value.
// The value is always required. Otherwise a caller could point a stored value at a host or a header that reveals it.
func (m *Manager) PutSecret(ctx context.Context, tenant, name string, request SecretRequest) (core.Secret, error) {
	if err := core.ValidateSecretName(name); err != nil {
		return core.Secret{}, err
	}
	value, err := cleanValue(request.Value)
	if err != nil {
		return core.Secret{}, err
	}
	headers, err := cleanHeaders(request.Headers)
	if err != nil {
		return core.Secret{}, err
	}
	if len(headers) > 0 && request.AnyHeader != nil && *request.AnyHeader {
		return core.Secret{}, core.Errorf(core.CodeInvalid,
			"headers limits where a secret goes, and any_header lifts the limit; give only one")
	}
	var secret core.Secret
	err = m.change(ctx, tenant, usingSecret(name), func() error {
		old, err := m.Store.Secrets.Get(ctx, tenant, name)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
		secret = request.applyTo(old, headers)
		bound, err := gateway.BindSecret(web.Secret{}, secret.Hosts)
		if err != nil {
			return err
		}
		secret.Tenant = tenant
		secret.Name = name
		secret.Hosts = bound.Hosts()
		secret.SealedEarlier = m.sealEarlierValues(old, value, secret.Hosts)
		secret.SealedValue = m.Key.Seal(secretPurpose(tenant, name), []byte(value))
		secret.UpdatedAt = time.Now().UTC().Truncate(time.Millisecond)
		secret.CreatedAt = cmp.Or(secret.CreatedAt, secret.UpdatedAt)
		return m.Store.Secrets.Put(ctx, secret)
	})
	if err != nil {
		return secret, err
	}
	return secret, m.notifyPeers(ctx, tenant, "")
}

// applyTo returns a secret with the request's settings. The headers are the request's, cleaned.
func (r SecretRequest) applyTo(secret core.Secret, headers []string) core.Secret {
	if r.Hosts != nil {
		secret.Hosts = r.Hosts
	}
	if r.Headers != nil {
		secret.Headers = headers
		secret.AnyHeader = false
	}
	if r.AnyHeader != nil {
		secret.AnyHeader = *r.AnyHeader
	}
	if secret.AnyHeader {
		secret.Headers = nil
	}
	if r.Login != nil {
		secret.Login = *r.Login
	}
	return secret
}

// cleanValue drops the trailing line break that a file or a command leaves. Its errors never quote the value.
func cleanValue(value string) (string, error) {
	value = strings.TrimRight(value, "\r\n")
	switch {
	case strings.TrimSpace(value) == "":
		return "", core.Errorf(core.CodeInvalid, "the secret's value is empty")
	case len(value) > core.MaxSecretBytes:
		return "", core.Errorf(core.CodeTooLarge,
			"the secret's value is %d bytes, and the limit is %d", len(value), core.MaxSecretBytes)
	case strings.ContainsFunc(value, unicode.IsControl):
		return "", core.Errorf(core.CodeInvalid,
			"the secret's value has a line break, a tab or another control character in it, which a header cannot carry")
	}
	return value, nil
}

func cleanHeaders(typed []string) (names []string, err error) {
	for _, list := range typed {
		for name := range strings.SplitSeq(list, ",") {
			name = strings.TrimSpace(name)
			if !httpguts.ValidHeaderFieldName(name) {
				// Not quoted: a whole header may have been pasted.
				return nil, core.Errorf(core.CodeInvalid, "headers takes only the names of headers, such as Authorization")
			}
			names = append(names, http.CanonicalHeaderKey(name))
		}
	}
	return names, nil
}

// Secret returns a secret's record.
func (m *Manager) Secret(ctx context.Context, tenant, name string) (core.Secret, error) {
	secret, err := m.Store.Secrets.Get(ctx, tenant, name)
	return secret, explainMissing(name, err)
}

// DeleteSecret removes a secret, and returns when no sandbox can use it, even on a connection that is already open.
func (m *Manager) DeleteSecret(ctx context.Context, tenant, name string) error {
	err := m.change(ctx, tenant, usingSecret(name), func() error {
		return explainMissing(name, m.Store.Secrets.Delete(ctx, tenant, name))
	})
	if err != nil {
		return err
	}
	return m.notifyPeers(ctx, tenant, "")
}

// explainMissing turns store.ErrNotFound into an error for users, and passes any other error through.
func explainMissing(name string, err error) error {
	if !errors.Is(err, store.ErrNotFound) {
		return err
	}
	if err := core.ValidateSecretName(name); err != nil {
		return err
	}
	return core.Errorf(core.CodeSecretNotFound,
		"there is no secret %s; store it with: cubby secret set %[1]s --host HOST", name)
}

// RequireSecrets fails unless each of the secrets exists and can be decrypted.
func (m *Manager) RequireSecrets(ctx context.Context, tenant string, names []string) error {
	for _, name := range names {
		if _, err := m.openSecret(ctx, tenant, name); err != nil {
			return err
		}
	}
	return nil
}

func (m *Manager) readSecret(ctx context.Context, tenant, name string) (core.Secret, string, error) {
	stored, err := m.Secret(ctx, tenant, name)
	if err != nil {
		return stored, "", err
	}
	value, err := m.Key.Open(secretPurpose(tenant, name), stored.SealedValue)
	if err != nil {
		return stored, "", core.Errorf(core.CodeSecretNotFound, "secret %s cannot be read: %v; store it again", name, err)
	}
	return stored, string(value), nil
}

func (m *Manager) openSecret(ctx context.Context, tenant, name string) (gateway.Secret, error) {
	stored, value, err := m.readSecret(ctx, tenant, name)
	if err != nil {
		return gateway.Secret{}, err
	}
	// A header loses the spaces around it, so a site would echo another text than the one that is masked.
	return gateway.BindSecret(web.Secret{
		Name: name, StandIn: m.StandIn(tenant, name), Value: strings.Trim(value, " "),
		Headers: stored.Headers, AnyHeader: stored.AnyHeader, Earlier: m.earlierValues(stored),
	}, stored.Hosts)
}

// LoginSecret returns the value of a secret that a login sandbox may be given, and the hosts that may have it.
func (m *Manager) LoginSecret(ctx context.Context, tenant, name string) (value string, hosts []string, err error) {
	stored, value, err := m.readSecret(ctx, tenant, name)
	if err != nil {
		return "", nil, err
	}
	if !stored.Login {
		return "", nil, core.Errorf(core.CodeInvalid, `secret %s was not stored with "login": true, `+
			"so no sandbox may have its value; store it again with: cubby secret set %[1]s --login", name)
	}
	return value, stored.Hosts, nil
}

// secretsOf returns a sandbox's secrets, leaving out any that have been deleted since the sandbox named them.
func (m *Manager) secretsOf(ctx context.Context, record core.Sandbox) ([]gateway.Secret, error) {
	if !m.trusts(record.Isolation) {
		return nil, nil // a guest that a former server started is adopted, without its secrets
	}
	var secrets []gateway.Secret
	for _, name := range record.Secrets {
		secret, err := m.openSecret(ctx, record.Tenant, name)
		if err != nil && core.CodeOf(err) == core.CodeSecretNotFound {
			continue
		}
		if err != nil {
			return nil, err
		}
		secrets = append(secrets, secret)
	}
	return secrets, nil
}
