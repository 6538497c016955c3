package httpapi

import (
	"cmp"
	"reflect"
	"time"

	"cubby/client"
	"cubby/internal/browser"
	"cubby/internal/core"
	"cubby/internal/network/egress"
	"cubby/internal/profile"
)

const sealedCookies = "sealed"

func browserFrom(settings client.BrowserSettings) core.BrowserSettings {
	size := orZero(settings.Viewport)
	return core.BrowserSettings{
		Timezone: settings.Timezone, Locale: settings.Locale, Width: size.Width, Height: size.Height,
	}
}

func showBrowser(settings core.BrowserSettings) client.BrowserSettings {
	shown := client.BrowserSettings{Timezone: settings.Timezone, Locale: settings.Locale}
	if settings.Width > 0 {
		shown.Viewport = &client.Viewport{Width: settings.Width, Height: settings.Height}
	}
	return shown
}

func profileFrom(request client.ProfileRequest) profile.Request {
	check, maxAge := orZero(request.Check), profile.DefaultMaxAge
	setSecondsIfGiven(&maxAge, check.MaxAgeSeconds)
	return profile.Request{
		ProfileSettings: core.ProfileSettings{
			Reason: request.Reason, Template: request.Template, Network: networkFrom(request.Network),
			Writes: writesFrom(request.Writes), StartURL: request.StartURL, Refresh: seconds(request.RefreshSeconds),
			Check: core.LoginCheck{
				None: check.None, URL: check.URL, LoginURL: check.LoginURL, Selector: check.Selector,
				MaxAge: maxAge,
			},
			Sealed: request.Cookies == sealedCookies, Order: request.OrderRequests, Exclusive: request.Exclusive,
			KeepMachine: request.KeepMachine,
			Browser:     browserFrom(request.BrowserSettings),
		},
		Proxy: (*egress.ProxyRequest)(request.Proxy), Recipe: recipeFrom(request), NamesLogin: request.Login != nil,
	}
}

// unlessZero is nil for a part of which no field was given.
func unlessZero[T any](part T) *T {
	if reflect.ValueOf(part).IsZero() {
		return nil
	}
	return &part
}

func recipeFrom(request client.ProfileRequest) profile.Recipe {
	login := orZero(request.Login)
	recipe := profile.Recipe{
		Script: unlessZero(profile.Script{Cmd: login.Cmd, Files: login.Files, Env: login.Env, Secrets: login.Secrets}),
		Form: unlessZero(profile.Form{
			URL: login.URL, User: login.User, Hosts: login.Hosts, NoPassword: login.NoPassword, PasswordHost: login.PasswordHost,
			Password: profile.Credential{Value: login.Password, Secret: login.PasswordSecret},
			TOTP:     profile.Credential{Value: login.TOTPSeed, Secret: login.TOTPSecret},
			Selectors: browser.Selectors{
				User: login.UserSelector, Password: login.PasswordSelector, Code: login.CodeSelector,
				Submit: login.SubmitSelector,
			},
		}),
		Timeout: seconds(login.TimeoutSeconds),
	}
	if logout := request.Logout; logout != nil {
		recipe.Logout = &profile.Logout{
			Script: unlessZero(profile.Script{Cmd: logout.Cmd, Files: logout.Files, Env: logout.Env}),
			URL:    logout.URL, Selector: logout.Selector,
		}
	}
	return recipe
}

func showProfile(v profile.View) client.Profile {
	shown := client.Profile{
		Name: v.Name,
		ProfileSettings: client.ProfileSettings{
			Reason: v.Reason, Template: v.Template, Network: new(client.Network(v.Policy())), StartURL: v.StartURL,
			Writes: unlessZero(showWrites(v.Writes)), RefreshSeconds: int(v.Refresh.Seconds()),
			Check: &client.Check{
				None: v.Check.None, URL: v.Check.URL, LoginURL: v.Check.LoginURL, Selector: v.Check.Selector,
				MaxAgeSeconds: new(int(v.Check.MaxAge.Seconds())),
			},
			Cookies: "guest", Exclusive: v.Exclusive, KeepMachine: v.KeepMachine, BrowserSettings: showBrowser(v.Browser),
		},
		Proxy: v.Proxy.Server, LoginMethod: string(v.Method), User: v.User,
		Status: v.Status(), Failure: v.Failure, Warning: v.Warning(),
		Screenshot: screenshotRoute(v.Name, v.HasScreenshot), FailedLogins: v.FailedLogins, RetryAt: v.RetryAt,
		Generation: v.Current().Number, Generations: []client.Generation{},
		CheckedAt: v.Current().CheckedAt, RefreshAt: v.RefreshAt, CreatedAt: v.CreatedAt, LastUsedAt: v.LastUsedAt,
	}
	shown.Cause, shown.Sites, shown.Passkeys = string(v.Cause), v.Sites(), []client.Passkey{}
	if learnt, known := v.Learnt(); known {
		shown.Learnt = new(client.Learnt(learnt))
	}
	for _, site := range v.Passkeys.Sites {
		shown.Passkeys = append(shown.Passkeys, client.Passkey{Site: site})
	}
	if asked := v.CodeRequest; asked.IsOpen(time.Now()) {
		shown.CodeRequest = &client.CodeRequest{URL: asked.URL, Prompt: asked.Prompt, ExpiresAt: asked.ExpiresAt}
	}
	if v.Sealed {
		shown.Cookies, shown.OrderRequests = sealedCookies, cmp.Or(v.Order, "auto")
	}
	for i, login := range v.Logins {
		shown.Generations = append(shown.Generations, client.Generation{
			Number: login.Number, Source: string(login.Source), Dead: login.LoggedOut,
			SizeBytes: core.StoredBytes(v.Snapshots[i]), CreatedAt: login.CreatedAt,
		})
	}
	return shown
}
