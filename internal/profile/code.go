package profile

import (
	"context"
	"errors"
	"strings"
	"time"
	"unicode"

	"cubby/internal/browser"
	"cubby/internal/core"
	"cubby/internal/storage/store"
)

const (
	// codePollInterval is how often a waiting login looks for its code, which any host of a fleet may have stored.
	codePollInterval = 200 * time.Millisecond
	// codeLease is how long a request outlasts a login that a crash has ended. The login renews it halfway.
	codeLease = 10 * time.Second
)

func codePurpose(profileID string) string { return "code " + profileID }

// GiveCode hands a one-time code to the profile's login that waits for one.
func (m *Manager) GiveCode(ctx context.Context, tenant, name, code string) (View, error) {
	// As a message shows it, and as it is copied from one.
	code = strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) {
			return -1
		}
		return r
	}, code)
	if code == "" || strings.ContainsFunc(code, unicode.IsControl) {
		return View{}, invalid("code must be the letters or digits that the site has sent")
	}
	p, err := m.named(ctx, tenant, name)
	if err != nil {
		return View{}, err
	}
	var wasOpen bool
	p, err = m.Store.ChangeProfile(ctx, p.ID, store.ProfileChange{Amend: func(p *core.Profile) {
		wasOpen = p.CodeRequest.IsOpen(now())
		if wasOpen {
			p.CodeRequest.SealedCode = m.Key.Seal(codePurpose(p.ID), []byte(code))
		}
	}})
	if err != nil {
		return View{}, notFound(name, err)
	}
	if !wasOpen {
		return View{}, core.Errorf(core.CodeConflict, "no login of profile %s is waiting for a code; begin one with: cubby profile login %[1]s", name)
	}
	return m.view(ctx, p)
}

// awaitCode asks the profile's owner for a one-time code, and waits for that until the login's time is up.
func (j *job) awaitCode(ctx context.Context, asked browser.CodeRequest) (string, error) {
	deadline, _ := ctx.Deadline()
	request := core.CodeRequest{URL: asked.URL, Prompt: asked.Prompt, ExpiresAt: deadline.UTC().Truncate(time.Millisecond), LeaseEnd: now().Add(codeLease)}
	p, err := j.changeCodeRequest(func(stored *core.CodeRequest) { *stored = request })
	if err != nil {
		return "", err
	}
	var code string
	if err = j.AskForCode(ctx, p); err == nil {
		code, err = j.pollForCode(ctx)
	}
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = refuse(core.CauseCodeNotGiven, "%s asks for a one-time code, and nobody gave one in time; while a login waits, run: cubby profile code %s, "+
			"or for an authenticator app's codes, give the profile its TOTP seed", browser.Shown(asked.URL), p.Name)
	}
	_, clearErr := j.changeCodeRequest(func(stored *core.CodeRequest) { *stored = core.CodeRequest{} })
	return code, errors.Join(err, clearErr)
}

func (j *job) pollForCode(ctx context.Context) (string, error) {
	for {
		select {
		case <-ctx.Done():
			return "", context.Cause(ctx)
		case <-time.After(codePollInterval):
		}
		p, err := j.Store.ProfileByID(ctx, j.profile.ID)
		if err != nil {
			return "", err
		}
		if len(p.CodeRequest.SealedCode) > 0 {
			code, err := j.Key.Open(codePurpose(p.ID), p.CodeRequest.SealedCode)
			return string(code), err
		}
		if time.Until(p.CodeRequest.LeaseEnd) > codeLease/2 {
			continue
		}
		if _, err := j.changeCodeRequest(func(stored *core.CodeRequest) { stored.LeaseEnd = now().Add(codeLease) }); err != nil {
			return "", err
		}
	}
}

func (j *job) changeCodeRequest(amend func(*core.CodeRequest)) (core.Profile, error) {
	change := store.ProfileChange{Amend: func(p *core.Profile) { amend(&p.CodeRequest) }}
	return j.Store.ChangeProfile(context.WithoutCancel(j.ctx), j.profile.ID, change)
}
