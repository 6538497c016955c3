package profile

import (
	"cmp"
	"slices"
	"time"

	"cubby/internal/core"
	"cubby/internal/guest/proto/webstate"
	"cubby/internal/network/gateway/web"
	"cubby/internal/storage/store"
)

// draft is a generation that is being built.
type draft struct {
	core.Login
	state webstate.State
	// rejectedCookies are the cookies of an import that the browser did not keep.
	rejectedCookies []webstate.Cookie
	// basic, unless nil, is the HTTP Basic login that a new jar is to have.
	basic *web.BasicLogin
	// formURL is where the login began.
	formURL string
	// loginOrigins are the origins that the login has shown may be an identity provider's.
	loginOrigins []string
	// loginHosts and pageHosts are the hosts that the login and the pages have connected to.
	loginHosts, pageHosts []string
	// unpin, unless nil, lets the draft's snapshot be collected.
	unpin func()
}

// newDraft returns a draft that inherits what the current generation has learnt of the site.
// The caller must release it.
func (j *job) newDraft(source core.LoginSource) (*draft, error) {
	inputs, err := j.inputsDigest(j.ctx, j.profile)
	if err != nil {
		return nil, err
	}
	login := core.Login{
		ID:              core.NewID("login"),
		ProfileID:       j.profile.ID,
		Source:          source,
		Inputs:          inputs,
		Resets:          j.profile.Resets,
		RefreshedAt:     now(),
		LandedURL:       cmp.Or(j.current.LandedURL, onlyAllowedPage(j.profile.Network), formSite(j.profile)),
		SignInURL:       j.current.SignInURL,
		Check:           j.current.Check,
		IgnoredExpiries: j.current.IgnoredExpiries,
	}
	return &draft{Login: login, loginOrigins: j.current.Check.LoginOrigins}, nil
}

// release lets a draft's snapshot be collected, unless the draft has been published.
func (d *draft) release() {
	if d.unpin != nil {
		d.unpin()
	}
}

// publish makes a draft the current generation, in one step. It drops the oldest generations.
// A rebuild also drops the generation that it was made from.
func (j *job) publish(d *draft) error {
	if d.Source != core.FromRebuild {
		if err := j.checkBeforeReplacing(); err != nil {
			return err
		}
	}
	dropped, err := j.generationsToDrop(d)
	if err != nil {
		return err
	}
	sealedState, err := j.sealJSON("state", d.ID, d.state)
	if err != nil {
		return err
	}
	makeCurrent := func(p *core.Profile) {
		p.Generations++
		d.Number = p.Generations
		d.CreatedAt = now()
		p.Used = withHostsOf(*d, *p, j.profile.ProfileSettings)
		p.LoginID = d.ID
		p.Revoked = false
		p.RefreshAt = now() // if the server dies before reschedule, the schedule works out the real time
		setFailure(p, "", "")
		if d.Source == core.FromLogin {
			clearBackOff(p)
		}
	}
	// A cancelled job publishes nothing, because its profile may have been revoked.
	if err := j.ctx.Err(); err != nil {
		return err
	}
	err = j.commit(store.ProfileChange{Amend: makeCurrent, Added: &d.Login, SealedState: sealedState, Dropped: dropped})
	if err != nil {
		return err
	}
	j.state.loginFailedAt = time.Time{}
	j.logger.Info("profile has a new generation",
		"profile", j.profile.Name, "tenant", j.profile.Tenant, "generation", d.Number, "source", d.Source)
	j.sandboxes.Collect()
	return j.reschedule(time.Time{})
}

// generationsToDrop returns the ids of the generations that go when a draft is published.
func (j *job) generationsToDrop(d *draft) ([]string, error) {
	logins, err := j.generations(j.ctx, j.profile.ID)
	if err != nil {
		return nil, err
	}
	var dropped []string
	kept := 1 // the draft
	for _, login := range slices.Backward(logins) {
		isRebuilt := d.Source == core.FromRebuild && login.ID == j.current.ID
		// Sealed cookies are of no use to a profile that no longer seals them.
		isUnusable := login.HasSealedCookies() && !j.profile.Sealed
		if isRebuilt || isUnusable || kept >= core.KeptLogins {
			dropped = append(dropped, login.ID)
		} else {
			kept++
		}
	}
	return dropped, nil
}
