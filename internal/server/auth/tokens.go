package auth

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"cubby/internal/core"
	"cubby/internal/storage/store"
)

// Scope is what a token opens within its sandbox.
type Scope string

// ScopeCDP opens the Chrome DevTools Protocol of the resident browser.
const ScopeCDP Scope = "cdp"

// ScopeOfPort opens the HTTP proxy to one port.
func ScopeOfPort(port uint16) Scope { return Scope(fmt.Sprint("port ", port)) }

// ErrBadToken refuses a token that is forged, revoked, or for something else.
var ErrBadToken = core.Errorf(core.CodeUnauthorized,
	"the token in this URL was revoked, or is not for this; describe the sandbox again for a new URL")

// Claim is a token from a request, with what the request wants to open.
type Claim struct {
	Token     string
	SandboxID string
	Scope     Scope
}

// Tokens signs and checks the tokens in URLs. No token is stored. A token is valid for as long as the API key that
// asked for it exists, and the sandbox's token epoch stays the same.
type Tokens struct {
	store       *store.Store
	fleet       Fleet
	connections *Connections
	signingKey  []byte
}

// Sign returns the token that opens one scope of a sandbox on behalf of an API key.
func (t *Tokens) Sign(key core.Key, sandbox core.Sandbox, scope Scope) string {
	mac := hmac.New(sha256.New, t.signingKey)
	// The key's time is signed so that the token dies when another key replaces this one under the same id.
	mac.Write(fmt.Appendf(nil, "token 1 %q %d %q %d %q",
		key.ID, key.CreatedAt.UnixMilli(), sandbox.ID, sandbox.TokenEpoch, scope))
	return key.ID + "." + base64.RawURLEncoding.EncodeToString(mac.Sum(nil)[:24])
}

// Verify returns the API key that a token acts for, or ErrBadToken. The key never has an admin's rights.
func (t *Tokens) Verify(ctx context.Context, claim Claim) (core.Key, error) {
	key, err := t.keyOf(ctx, claim.Token)
	if err != nil {
		return core.Key{}, err
	}
	sandbox, err := t.store.Sandboxes.Get(ctx, key.Tenant, claim.SandboxID)
	if errors.Is(err, store.ErrNotFound) {
		return core.Key{}, ErrBadToken
	}
	if err != nil {
		return core.Key{}, fmt.Errorf("read the token's sandbox: %w", err)
	}
	return t.checkSignature(key, sandbox, claim)
}

// verifyForLogin is Verify for an interactive login, which has no record and so no token epoch.
func (t *Tokens) verifyForLogin(ctx context.Context, claim Claim) (core.Key, error) {
	key, err := t.keyOf(ctx, claim.Token)
	if err != nil {
		return core.Key{}, err
	}
	return t.checkSignature(key, core.Sandbox{ID: claim.SandboxID}, claim)
}

// keyOf returns the API key that a token names. The token is not checked yet.
func (t *Tokens) keyOf(ctx context.Context, token string) (core.Key, error) {
	keyID, _, _ := strings.Cut(token, ".")
	key, err := t.store.Keys.Get(ctx, keyID)
	if errors.Is(err, store.ErrNotFound) {
		return core.Key{}, ErrBadToken
	}
	if err != nil {
		return core.Key{}, fmt.Errorf("read the token's key: %w", err)
	}
	return key, nil
}

func (t *Tokens) checkSignature(key core.Key, sandbox core.Sandbox, claim Claim) (core.Key, error) {
	if !hmac.Equal([]byte(claim.Token), []byte(t.Sign(key, sandbox, claim.Scope))) {
		return core.Key{}, ErrBadToken
	}
	// The holder of a token must not see what only an admin may.
	key.Admin = false
	return key, nil
}

// Revoke ends all tokens of a sandbox, and cuts the connections that they have opened.
// The caller must have checked that the sandbox is its tenant's.
func (t *Tokens) Revoke(ctx context.Context, sandboxID string) error {
	if err := t.store.Sandboxes.RevokeTokens(ctx, sandboxID); err != nil {
		return fmt.Errorf("raise the token epoch: %w", err)
	}
	t.connections.cutTokens(sandboxID)
	// The host is read after the write: a host that takes the sandbox later than this admits no old token.
	sandbox, err := t.store.Sandboxes.Locate(ctx, sandboxID)
	if err != nil {
		return fmt.Errorf("find the sandbox's host: %w", err)
	}
	if !t.fleet.Elsewhere(sandbox.Host) {
		return nil
	}
	return t.fleet.Notify(ctx, []string{sandbox.Host}, tokensNotice, sandboxID)
}
