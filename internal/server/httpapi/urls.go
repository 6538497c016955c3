package httpapi

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"cubby/internal/core"
	"cubby/internal/server/auth"
)

// originOf is the server's address as the caller has reached it.
// Only that caller sees the result, so the request's headers can be believed.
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

func cdpURL(ctx context.Context, tokens *auth.Tokens, record core.Sandbox) string {
	e := exchangeOf(ctx)
	token := tokens.Sign(e.key, record, auth.ScopeCDP)
	return fmt.Sprintf("ws%s/v1/sandboxes/%s/cdp?token=%s", strings.TrimPrefix(e.origin, "http"), record.ID, token)
}

func proxyURL(ctx context.Context, tokens *auth.Tokens, record core.Sandbox, port uint16) string {
	e := exchangeOf(ctx)
	token := tokens.Sign(e.key, record, auth.ScopeOfPort(port))
	return fmt.Sprintf("%s%s%s/%d/%s/", e.origin, proxyPrefix, record.ID, port, token)
}

// liveURL has the secret in its fragment, which a browser sends to no server, and so to no log.
func liveURL(ctx context.Context, tokens *auth.Tokens, record core.Sandbox, grant auth.Grant) string {
	e := exchangeOf(ctx)
	return e.origin + livePrefix + record.ID + "#" + tokens.SignLiveLink(e.key, record, grant)
}
