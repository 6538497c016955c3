package auth

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"cubby/internal/core"
	"cubby/internal/core/standalone"
	"cubby/internal/storage/store"
	"cubby/internal/sys/seal"
)

const consoleOrigin = "http://localhost:7411"

// fakeFleet delivers each notice to one other host.
type fakeFleet struct {
	other    *fakeFleet
	handlers map[string]func(context.Context, string) error
}

func (*fakeFleet) Elsewhere(string) bool { return true }

func (f *fakeFleet) OnNotice(kind string, apply func(context.Context, string) error) {
	f.handlers[kind] = apply
}

func (f *fakeFleet) Notify(ctx context.Context, _ []string, kind, subject string) error {
	return f.other.handlers[kind](ctx, subject)
}

// fixture is two hosts with one database, which has an admin key and a sandbox of the key's tenant.
type fixture struct {
	here, there Service
	key         core.Key
	secret      string
	sandbox     core.Sandbox
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func dataKey(t *testing.T, letter string) seal.Key {
	t.Helper()
	key, err := seal.Parse([]byte(strings.Repeat(letter, 32)))
	check(t, err)
	return key
}

func newFixture(t *testing.T) fixture {
	t.Helper()
	records, err := store.Open(t.Context(), filepath.Join(t.TempDir(), "cubby.db"))
	check(t, err)
	t.Cleanup(func() { check(t, records.Close()) })
	records.UseKey(dataKey(t, "k"))
	one := &fakeFleet{handlers: map[string]func(context.Context, string) error{}}
	two := &fakeFleet{handlers: map[string]func(context.Context, string) error{}, other: one}
	one.other = two
	f := fixture{
		here:    New(Config{Store: records, DataKey: dataKey(t, "k"), Fleet: one}),
		there:   New(Config{Store: records, DataKey: dataKey(t, "k"), Fleet: two}),
		sandbox: core.Sandbox{ID: "sb-a", Tenant: "acme", Status: core.Creating},
	}
	f.key, f.secret, err = f.here.Keys.Create(t.Context(), core.Key{Tenant: "acme", Admin: true})
	check(t, err)
	check(t, records.Sandboxes.Add(t.Context(), f.sandbox))
	return f
}

func (f fixture) connect(t *testing.T, host Service, byToken bool) context.Context {
	t.Helper()
	ctx, done, err := host.Connections.Track(t.Context(), f.key.ID, f.sandbox.ID, byToken)
	check(t, err)
	t.Cleanup(done)
	return ctx
}

// signIn returns a request with both halves of a new session's secret.
func (f fixture) signIn(t *testing.T) *http.Request {
	t.Helper()
	signedIn, err := f.here.Sessions.SignIn(t.Context(), consoleOrigin, SignInRequest{Key: f.secret})
	check(t, err)
	r := httptest.NewRequest(http.MethodGet, consoleOrigin+"/v1/me", nil)
	r.AddCookie(signedIn.Cookie)
	r.Header.Set(proofHeader, signedIn.Proof)
	return r
}

func wasCut(ctx context.Context) bool { return errors.Is(context.Cause(ctx), ErrRevoked) }

func TestATokenDependsOnAllThatItIsFor(t *testing.T) {
	tokens := New(Config{DataKey: dataKey(t, "k"), Fleet: standalone.Fleet{}}).Tokens
	otherServer := New(Config{DataKey: dataKey(t, "l"), Fleet: standalone.Fleet{}}).Tokens
	key, sandbox := core.Key{ID: "key-a", CreatedAt: time.Unix(1, 0)}, core.Sandbox{ID: "sb-a"}
	seen := map[string]string{}
	for change, token := range map[string]string{
		"none":        tokens.Sign(key, sandbox, ScopeCDP),
		"server":      otherServer.Sign(key, sandbox, ScopeCDP),
		"key":         tokens.Sign(core.Key{ID: "key-b", CreatedAt: key.CreatedAt}, sandbox, ScopeCDP),
		"key's time":  tokens.Sign(core.Key{ID: key.ID, CreatedAt: time.Unix(2, 0)}, sandbox, ScopeCDP),
		"sandbox":     tokens.Sign(key, core.Sandbox{ID: "sb-b"}, ScopeCDP),
		"epoch":       tokens.Sign(key, core.Sandbox{ID: sandbox.ID, TokenEpoch: 1}, ScopeCDP),
		"a port":      tokens.Sign(key, sandbox, ScopeOfPort(80)),
		"second port": tokens.Sign(key, sandbox, ScopeOfPort(81)),
	} {
		_, signature, _ := strings.Cut(token, ".")
		if other, taken := seen[signature]; taken {
			t.Errorf("%q and %q have the same signature", change, other)
		}
		seen[signature] = change
	}
}

func TestRevokingTokensCutsOnlyTheirConnections(t *testing.T) {
	f := newFixture(t)
	claim := Claim{Token: f.here.Tokens.Sign(f.key, f.sandbox, ScopeCDP), SandboxID: f.sandbox.ID, Scope: ScopeCDP}
	if key, err := f.there.Tokens.Verify(t.Context(), claim); err != nil || key.ID != f.key.ID || key.Admin {
		t.Fatalf("the token acts for %+v: %v", key, err)
	}
	here, there, byKey := f.connect(t, f.here, true), f.connect(t, f.there, true), f.connect(t, f.there, false)
	check(t, f.here.Tokens.Revoke(t.Context(), f.sandbox.ID))
	if !wasCut(here) || !wasCut(there) || wasCut(byKey) {
		t.Errorf("cut here: %v, there: %v, by key: %v", wasCut(here), wasCut(there), wasCut(byKey))
	}
	if _, err := f.here.Tokens.Verify(t.Context(), claim); !errors.Is(err, ErrBadToken) {
		t.Errorf("after the revocation: %v", err)
	}
}

func TestRevokingAKeyEndsAllThatActsForIt(t *testing.T) {
	f := newFixture(t)
	console := f.signIn(t)
	claim := Claim{Token: f.here.Tokens.Sign(f.key, f.sandbox, ScopeCDP), SandboxID: f.sandbox.ID, Scope: ScopeCDP}
	here, there := f.connect(t, f.here, false), f.connect(t, f.there, true)
	_, _, err := f.here.Keys.Create(t.Context(), core.Key{Tenant: "acme", Label: "the last admin key cannot be revoked", Admin: true})
	check(t, err)
	check(t, f.here.Keys.Revoke(t.Context(), f.key.ID))
	if !wasCut(here) || !wasCut(there) {
		t.Errorf("cut here: %v, there: %v", wasCut(here), wasCut(there))
	}
	_, keyErr := f.here.Keys.Authenticate(t.Context(), f.secret)
	_, tokenErr := f.here.Tokens.Verify(t.Context(), claim)
	_, sessionErr := f.here.Sessions.Authenticate(console)
	if !errors.Is(keyErr, ErrUnknownKey) || !errors.Is(tokenErr, ErrBadToken) || !errors.Is(sessionErr, errSignedOut) {
		t.Errorf("the key: %v; the token: %v; the session: %v", keyErr, tokenErr, sessionErr)
	}
}

func TestASessionNeedsBothHalvesAndItsOrigin(t *testing.T) {
	f := newFixture(t)
	for change, test := range map[string]struct {
		apply func(http.Header)
		want  core.Code
	}{
		"no cookie":      {func(h http.Header) { h.Del("Cookie") }, core.CodeUnauthorized},
		"no proof":       {func(h http.Header) { h.Del(proofHeader) }, core.CodeUnauthorized},
		"another origin": {func(h http.Header) { h.Set("Origin", "http://localhost:8080") }, core.CodeForbidden},
	} {
		r := f.signIn(t)
		_, err := f.here.Sessions.Authenticate(r)
		check(t, err)
		test.apply(r.Header)
		if _, err := f.here.Sessions.Authenticate(r); err == nil || core.CodeOf(err) != test.want {
			t.Errorf("with %s: %v", change, err)
		}
	}
}

func TestSigningOutCutsOneSessionOnEveryHost(t *testing.T) {
	f := newFixture(t)
	open := func(r *http.Request) (Session, context.Context) {
		session, err := f.there.Sessions.Authenticate(r)
		check(t, err)
		ctx, done, err := f.there.Connections.TrackConsole(t.Context(), session)
		check(t, err)
		t.Cleanup(done)
		return session, ctx
	}
	leaving, leavingCtx := open(f.signIn(t))
	_, stayingCtx := open(f.signIn(t))
	_, err := f.here.Sessions.SignOut(t.Context(), leaving)
	check(t, err)
	if !wasCut(leavingCtx) || wasCut(stayingCtx) {
		t.Errorf("cut the session that left: %v, the other: %v", wasCut(leavingCtx), wasCut(stayingCtx))
	}
}

func TestATicketSignsInOnce(t *testing.T) {
	f := newFixture(t)
	ticket, _, err := f.here.Sessions.NewTicket(t.Context(), f.key.ID)
	check(t, err)
	first, firstErr := f.here.Sessions.SignIn(t.Context(), consoleOrigin, SignInRequest{Ticket: ticket})
	_, secondErr := f.here.Sessions.SignIn(t.Context(), consoleOrigin, SignInRequest{Ticket: ticket})
	if firstErr != nil || first.Key.ID != f.key.ID || !errors.Is(secondErr, errBadTicket) {
		t.Errorf("first: %q, %v; second: %v", first.Key.ID, firstErr, secondErr)
	}
}

func TestALiveLinkAllowsOnlyWhatWasSigned(t *testing.T) {
	f := newFixture(t)
	sign := func(id string, lifetime time.Duration) string {
		grant := Grant{ViewOnly: true, ExpiresAt: time.Now().Add(lifetime)}
		return f.here.Tokens.SignLiveLink(f.key, core.Sandbox{ID: id}, grant)
	}
	for name, test := range map[string]struct {
		id, secret string
		want       error
	}{
		"a sandbox":            {"sb-a", sign("sb-a", time.Hour), nil},
		"an interactive login": {"il-a", sign("il-a", time.Hour), nil},
		"another login":        {"il-b", sign("il-a", time.Hour), ErrBadLink},
		"control for view":     {"sb-a", "c" + sign("sb-a", time.Hour)[1:], ErrBadLink},
		"expired":              {"sb-a", sign("sb-a", -time.Minute), ErrLinkExpired},
	} {
		_, grant, err := f.here.Tokens.VerifyLiveLink(t.Context(), test.id, test.secret)
		if !errors.Is(err, test.want) || grant.ViewOnly != (test.want == nil) {
			t.Errorf("%s: %+v, %v", name, grant, err)
		}
	}
}

func TestEachSandboxHasItsOwnConnectionLimit(t *testing.T) {
	connections := &Connections{open: map[*connection]bool{}}
	var closeOne func()
	for range maxConnections {
		var err error
		_, closeOne, err = connections.Track(t.Context(), "key", "full", false)
		check(t, err)
	}
	_, _, overLimit := connections.Track(t.Context(), "key", "full", false)
	_, _, inOther := connections.Track(t.Context(), "key", "other", false)
	closeOne()
	_, _, afterOneClosed := connections.Track(t.Context(), "key", "full", false)
	if core.CodeOf(overLimit) != core.CodeGuestBusy || inOther != nil || afterOneClosed != nil {
		t.Error(overLimit, inOther, afterOneClosed)
	}
}

// Each grant has one spelling, so that what is signed is what is granted.
func FuzzParseLiveLink(f *testing.F) {
	for _, seed := range []string{"v1798520400.key.mac", "c1798520400.key.mac", "vc1.a", "c+1.a", "c01.a", "c99999999999999999999.a", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, secret string) {
		grant, token, ok := parseLiveLink(secret)
		if ok && strings.TrimSuffix(secret, ".") != strings.TrimSuffix(grant.String()+"."+token, ".") {
			t.Errorf("%q is taken for %v", secret, grant)
		}
	})
}
