package auth

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"cubby/internal/core"
)

// The refusals of a live link, in words for the person who has opened it.
var (
	ErrBadLink     = core.Errorf(core.CodeUnauthorized, "this link has been revoked, or is not whole; ask for a new one")
	ErrLinkExpired = core.Errorf(core.CodeUnauthorized, "this link has expired; ask for a new one")
)

// Grant is what a live link allows. The link's secret is the grant's text, a dot, and a token that signs the grant.
type Grant struct {
	ViewOnly  bool
	ExpiresAt time.Time
}

// String is "v" for view or "c" for control, and the expiry in Unix seconds.
func (g Grant) String() string {
	if g.ViewOnly {
		return fmt.Sprint("v", g.ExpiresAt.Unix())
	}
	return fmt.Sprint("c", g.ExpiresAt.Unix())
}

func (g Grant) scope() Scope { return Scope("live " + g.String()) }

// SignLiveLink returns the secret of a live link. For an interactive login, give a sandbox with only the login's id.
func (t *Tokens) SignLiveLink(key core.Key, sandbox core.Sandbox, grant Grant) string {
	return grant.String() + "." + t.Sign(key, sandbox, grant.scope())
}

// VerifyLiveLink checks the secret of a live link to a sandbox or to an interactive login.
// It returns the API key that the link acts for, and what the link allows.
func (t *Tokens) VerifyLiveLink(ctx context.Context, id, secret string) (core.Key, Grant, error) {
	grant, token, ok := parseLiveLink(secret)
	if !ok {
		return core.Key{}, Grant{}, ErrBadLink
	}
	verify := t.Verify
	if core.IsInteractiveLoginID(id) {
		verify = t.verifyForLogin
	}
	key, err := verify(ctx, Claim{Token: token, SandboxID: id, Scope: grant.scope()})
	switch {
	case errors.Is(err, ErrBadToken):
		return core.Key{}, Grant{}, ErrBadLink
	case err != nil:
		return core.Key{}, Grant{}, err
	case time.Now().After(grant.ExpiresAt):
		return core.Key{}, Grant{}, ErrLinkExpired
	}
	return key, grant, nil
}

// parseLiveLink accepts only the spelling that Grant.String gives, so that what is signed is what is granted.
func parseLiveLink(secret string) (grant Grant, token string, ok bool) {
	granted, token, _ := strings.Cut(secret, ".")
	unix, _ := strconv.ParseInt(strings.TrimLeft(granted, "vc"), 10, 40) // a bad number fails the comparison below
	grant = Grant{ViewOnly: strings.HasPrefix(granted, "v"), ExpiresAt: time.Unix(unix, 0)}
	return grant, token, grant.String() == granted
}
