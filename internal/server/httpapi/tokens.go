package httpapi

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"cubby/client"
	"cubby/internal/core"
	"cubby/internal/storage/store"
)

// A scope is what a token opens, within its sandbox.
type scope string

const scopeCDP scope = "cdp"

func scopeOfPort(port uint16) scope { return scope(fmt.Sprint("port ", port)) }

var errBadToken = core.Errorf(core.CodeUnauthorized, "the token in this URL was revoked, or is not for this; describe the sandbox again for a new URL")

// claim is a token as a request has brought it, with what it is to open.
type claim struct {
	token, sandboxID string
	scope            scope
}

// mintToken stores nothing. The token lasts as long as the key that asked for it, and the sandbox's epoch.
func mintToken(signing []byte, key core.Key, record core.Sandbox, opens scope) string {
	mac := hmac.New(sha256.New, signing)
	// A key that replaces another under its id has another time.
	_, _ = fmt.Fprintf(mac, "token 1 %q %d %q %d %q", key.ID, key.CreatedAt.UnixMilli(), record.ID, record.TokenEpoch, opens)
	return key.ID + "." + base64.RawURLEncoding.EncodeToString(mac.Sum(nil)[:24])
}

// redeem returns the key that a token stands for.
func (s *server) redeem(ctx context.Context, c claim) (core.Key, error) {
	return s.redeemFor(ctx, c, func(key core.Key) (core.Sandbox, error) { return s.Store.Sandbox(ctx, key.Tenant, c.sandboxID) })
}

func (s *server) redeemFor(ctx context.Context, c claim, find func(core.Key) (core.Sandbox, error)) (core.Key, error) {
	keyID, _, _ := strings.Cut(c.token, ".")
	key, err := s.Store.Key(ctx, keyID)
	var record core.Sandbox
	if err == nil {
		record, err = find(key)
	}
	if errors.Is(err, store.ErrNotFound) || (err == nil && !hmac.Equal([]byte(c.token), []byte(mintToken(s.signing, key, record, c.scope)))) {
		return core.Key{}, errBadToken
	}
	// Whoever holds a token is not to see what only an admin may.
	key.Admin = false
	return key, err
}

// originOf is the server's address as the caller has reached it. Only that caller sees it, so its headers can be believed.
func originOf(r *http.Request) string {
	first := func(name string) string {
		value, _, _ := strings.Cut(r.Header.Get(name), ",")
		return strings.TrimSpace(value)
	}
	scheme, host := "http", r.Host
	if r.TLS != nil || first("X-Forwarded-Proto") == "https" {
		scheme = "https"
	}
	if forwarded := first("X-Forwarded-Host"); forwarded != "" {
		host = forwarded
	}
	return scheme + "://" + host
}

func (s *server) cdpURL(ctx context.Context, record core.Sandbox) string {
	e := exchangeOf(ctx)
	return fmt.Sprintf("ws%s/v1/sandboxes/%s/cdp?token=%s", strings.TrimPrefix(e.origin, "http"), record.ID, mintToken(s.signing, e.key, record, scopeCDP))
}

func (s *server) proxyURL(ctx context.Context, record core.Sandbox, port uint16) string {
	e := exchangeOf(ctx)
	return fmt.Sprintf("%s%s%s/%d/%s/", e.origin, proxyPrefix, record.ID, port, mintToken(s.signing, e.key, record, scopeOfPort(port)))
}

func (s *server) revokeTokens(ctx context.Context, key core.Key, in *InSandbox) (*body[client.Sandbox], error) {
	if _, err := s.Host.Records.Get(ctx, key.Tenant, in.ID); err != nil {
		return nil, err
	}
	if err := s.Store.RevokeTokens(ctx, in.ID); err != nil {
		return nil, err
	}
	s.cutTokenLinks(in.ID)
	// Read after the write: a host that takes the sandbox later than this admits no old token.
	record, err := s.Host.Records.Get(ctx, key.Tenant, in.ID)
	if err == nil && s.Fleet.Elsewhere(record.Host) {
		err = s.Fleet.Notify(ctx, []string{record.Host}, tokensNotice, in.ID)
	}
	return reply(s.showSandbox(ctx, record), err)
}

// tokensNotice names a sandbox whose tokens were revoked through another host than its own.
const tokensNotice = "tokens"

// cutTokenLinks ends the connections into a sandbox that a token has opened.
func (s *server) cutTokenLinks(id string) {
	s.links.cut(func(l *link) bool { return l.place == id && l.byToken })
}
