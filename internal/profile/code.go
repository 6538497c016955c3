package profile

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"

	"cubby/internal/browser"
	"cubby/internal/core"
	"cubby/internal/sys/syncx"
)

const (
	// codePollInterval is how often a waiting login looks for its code, which any host of a fleet may have stored.
	codePollInterval = 200 * time.Millisecond
	// codeLease is how long a request for a code outlasts a login that has crashed. The login renews the lease halfway.
	codeLease = 10 * time.Second
)

func codePurpose(profileID string) string { return "code " + profileID }

// GiveCode hands a one-time code to the profile's login that is waiting for it.
func (m *Manager) GiveCode(ctx context.Context, tenant, name, code string) (View, error) {
	code, err := cleanCode(code)
	if err != nil {
		return View{}, err
	}
	p, err := m.profileNamed(ctx, tenant, name)
	if err != nil {
		return View{}, err
	}
	var wasWaiting bool
	p, err = m.amend(ctx, p.ID, func(p *core.Profile) {
		wasWaiting = p.CodeRequest.IsOpen(now())
		if wasWaiting {
			p.CodeRequest.SealedCode = m.key.Seal(codePurpose(p.ID), []byte(code))
		}
	})
	if err != nil {
		return View{}, explainNotFound(name, err)
	}
	if !wasWaiting {
		return View{}, core.Errorf(core.CodeConflict,
			"no login of profile %s is waiting for a code; begin one with: cubby profile login %[1]s", name)
	}
	return m.view(ctx, p)
}

// cleanCode removes the spaces and invisible characters that a code has when it is copied from a message.
func cleanCode(code string) (string, error) {
	code = strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) {
			return -1
		}
		return r
	}, code)
	if code == "" || strings.ContainsFunc(code, unicode.IsControl) {
		return "", invalid("code must be the letters or digits that the site has sent")
	}
	return code, nil
}

// awaitCode asks the profile's owner for a one-time code, and waits for the code until the login's deadline.
func (j *job) awaitCode(ctx context.Context, page browser.CodeRequest) (string, error) {
	deadline, _ := ctx.Deadline()
	request := core.CodeRequest{
		URL:       page.URL,
		Prompt:    page.Prompt,
		ExpiresAt: deadline.UTC().Truncate(time.Millisecond),
		LeaseEnd:  now().Add(codeLease),
	}
	p, err := j.amendCodeRequest(func(stored *core.CodeRequest) { *stored = request })
	if err != nil {
		return "", err
	}
	code, err := j.askAndPollForCode(ctx, p)
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = failure(core.CauseCodeNotGiven, "%s asks for a one-time code, and nobody gave one in time; "+
			"while a login waits, run: cubby profile code %s, "+
			"or for an authenticator app's codes, give the profile its TOTP seed", browser.Shown(page.URL), p.Name)
	}
	_, clearErr := j.amendCodeRequest(func(stored *core.CodeRequest) { *stored = core.CodeRequest{} })
	return code, errors.Join(err, clearErr)
}

func (j *job) askAndPollForCode(ctx context.Context, p core.Profile) (string, error) {
	if err := j.askForCode(ctx, p); err != nil {
		return "", err
	}
	for {
		if err := syncx.Sleep(ctx, codePollInterval); err != nil {
			return "", err
		}
		stored, err := j.store.Profiles.ByID(ctx, p.ID)
		if err != nil {
			return "", fmt.Errorf("look for the one-time code: %w", err)
		}
		if sealed := stored.CodeRequest.SealedCode; len(sealed) > 0 {
			code, err := j.key.Open(codePurpose(p.ID), sealed)
			return string(code), err
		}
		if time.Until(stored.CodeRequest.LeaseEnd) > codeLease/2 {
			continue
		}
		_, err = j.amendCodeRequest(func(request *core.CodeRequest) { request.LeaseEnd = now().Add(codeLease) })
		if err != nil {
			return "", err
		}
	}
}

func (j *job) amendCodeRequest(edit func(*core.CodeRequest)) (core.Profile, error) {
	p, err := j.amend(context.WithoutCancel(j.ctx), j.profile.ID, func(p *core.Profile) { edit(&p.CodeRequest) })
	if err != nil {
		return core.Profile{}, fmt.Errorf("store the request for a one-time code: %w", err)
	}
	return p, nil
}
