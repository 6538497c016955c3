package httpapi

import (
	"cmp"
	"context"

	"cubby/client"
	"cubby/internal/core"
	"cubby/internal/network/egress"
	"cubby/internal/network/gateway"
	"cubby/internal/network/writes/rules"
	"cubby/internal/profile"
)

func (h profileHandlers) patchProfile(ctx context.Context, key core.Key, in *struct {
	InProfile
	Body client.ProfilePatch
},
) (*body[client.Profile], error) {
	view, err := h.profiles.Patch(ctx, key.Tenant, in.Name, func(request *profile.Request) error {
		return applyPatch(request, in.Body)
	})
	return reply(showProfile(view), err)
}

// applyPatch changes what a patch names. A null in its JSON names nothing.
func applyPatch(request *profile.Request, patch client.ProfilePatch) (err error) {
	setIfGiven(&request.Reason, patch.Reason)
	setIfGiven(&request.Template, patch.Template)
	setIfGiven(&request.StartURL, patch.StartURL)
	setSecondsIfGiven(&request.Refresh, patch.RefreshSeconds)
	setIfGiven(&request.Exclusive, patch.Exclusive)
	setIfGiven(&request.KeepMachine, patch.KeepMachine)
	if patch.Cookies != "" {
		request.Sealed = patch.Cookies == sealedCookies
	}
	if !request.Sealed {
		request.Order = ""
	}
	request.Order = cmp.Or(patch.OrderRequests, request.Order)
	request.Check = patchedCheck(request.Check, orZero(patch.Check))
	request.Browser = browserFrom(patch.BrowserSettings).Or(request.Browser)
	request.Proxy = (*egress.ProxyRequest)(patch.Proxy)

	change := networkFrom(patch.Network)
	if _, err := gateway.ParsePolicy(change); err != nil {
		return err
	}
	if change.Learnt && !change.StatesReach() {
		request.Network.Open, request.Network.Allow, request.Network.ReportOnly = false, nil, false
	}
	request.Network = request.Network.Amended(change)

	writesChange := writesFrom(patch.Writes)
	if err := rules.Validate(writesChange); err != nil {
		return err
	}
	request.Writes = request.Writes.Amended(writesChange)

	request.HasNewPassword = orZero(patch.Login).Password != ""
	request.Recipe, err = request.Recipe.Amended(recipeFrom(client.ProfileRequest{
		Login: patch.Login, Logout: patch.Logout,
	}))
	return err
}

// patchedCheck lets the newer of none and the other fields win, since they exclude each other.
func patchedCheck(check core.LoginCheck, patch client.CheckPatch) core.LoginCheck {
	if orZero(patch.None) {
		check.URL, check.LoginURL, check.Selector = "", "", ""
	}
	if orZero(patch.URL)+orZero(patch.LoginURL)+orZero(patch.Selector) != "" {
		check.None = false
	}
	setIfGiven(&check.None, patch.None)
	setIfGiven(&check.URL, patch.URL)
	setIfGiven(&check.LoginURL, patch.LoginURL)
	setIfGiven(&check.Selector, patch.Selector)
	setSecondsIfGiven(&check.MaxAge, patch.MaxAgeSeconds)
	return check
}
