package profile

import (
	"cmp"
	"context"
	"slices"
	"time"

	"cubby/internal/browser"
	"cubby/internal/core"
	"cubby/internal/guest/proto/webstate"
	"cubby/internal/guest/proto/wire"
	"cubby/internal/host"
	"cubby/internal/host/supervisor"
	"cubby/internal/network/gateway/jar"
	"cubby/internal/network/gateway/web"
	"cubby/internal/storage/store"
)

// draft is a generation that is not in service yet.
type draft struct {
	core.Login
	state webstate.State
	// refused are an import's cookies that the browser did not keep.
	refused []webstate.Cookie
	// basic, unless nil, is the HTTP login that a new jar is to have.
	basic *web.BasicLogin
	// formURL is where its login began, and loginOrigins are those that the login has shown may be a provider's.
	formURL      string
	loginOrigins []string
	// loginHosts and pageHosts are what its login and its pages have connected to.
	loginHosts, pageHosts []string
	// unpin, unless nil, lets its snapshot be collected.
	unpin func()
}

func (j *job) newDraft(source core.LoginSource) (draft, error) {
	inputs, err := j.inputsOf(j.ctx, j.profile)
	landedURL := cmp.Or(j.current.LandedURL, onlyAllowedPage(j.profile.Network), formSite(j.profile))
	return draft{Login: core.Login{
		ID: core.NewID("login"), ProfileID: j.profile.ID, Source: source, Inputs: inputs, Resets: j.profile.Resets, RefreshedAt: now(),
		LandedURL: landedURL, SignInURL: j.current.SignInURL, Check: j.current.Check, IgnoredExpiries: j.current.IgnoredExpiries,
	}, loginOrigins: j.current.Check.LoginOrigins}, err
}

// discard must follow a build. It leaves a draft that has been committed alone.
func (d *draft) discard() {
	if d.unpin != nil {
		d.unpin()
	}
}

// build carries a draft's state into a new sandbox, which has never seen a password, and captures that.
func (j *job) build(d *draft) (err error) {
	if err := j.addJar(d); err != nil {
		return err
	}
	finish := func(e *supervisor.Session, b *browser.Browser) error { return j.finish(e, b, d) }
	if kept := j.keptMachine(); kept != "" && d.Source == core.FromRebuild {
		err := j.errand(host.LoginSpec{JarID: d.JarID, Network: pageNetwork(j.profile), SnapshotID: kept}, finish)
		if core.CodeOf(err) != core.CodeSnapshotDamaged {
			return err
		}
	}
	return j.errand(host.LoginSpec{JarID: d.JarID, Network: pageNetwork(j.profile)}, finish)
}

// keptMachine returns the snapshot that a rebuild must start from, since its login may be in no cookie or storage, or else "".
func (j *job) keptMachine() string {
	if !j.profile.KeepMachine {
		return ""
	}
	kept, err := j.Store.SnapshotIncludingDeleted(j.ctx, j.current.SnapshotID)
	if err != nil || kept.Template != j.profile.Template {
		return ""
	}
	return kept.ID
}

// addJar moves what the gateway is to keep out of a draft, unless the draft has a jar that suits its profile.
func (j *job) addJar(d *draft) (err error) {
	sealsCookies := j.profile.Sealed && !d.HasSealedCookies()
	if !sealsCookies && (d.basic == nil || d.JarID != "") {
		return nil
	}
	var sealed jar.Contents
	if sealsCookies {
		d.state, sealed = split(d.state, planOf(j.profile, d.Login))
		last, err := j.currentJar()
		if err != nil {
			return err
		}
		// A new jar need not learn again that the site rotates, and running forks have markers for the last one's sites.
		sealed.Rotates = last.Rotates
		sealed.Sites = slices.Compact(slices.Sorted(slices.Values(slices.Concat(sealed.Sites, last.Sites))))
	}
	d.Basic = core.BasicUse{Used: d.basic != nil, Alone: !sealsCookies}
	d.JarID, err = j.Egress.AddJar(j.ctx, j.profile.ID, sealed, d.basic)
	return err
}

// currentJar returns the sealed cookies of the generation in service, if it has any.
func (j *job) currentJar() (jar.Contents, error) {
	if !j.current.HasSealedCookies() {
		return jar.Contents{}, nil
	}
	cookies, err := j.Egress.Jar(j.ctx, j.current.JarID)
	if err != nil {
		return jar.Contents{}, err
	}
	return cookies.Contents(), nil
}

// finish gives an errand a draft's state, opens the start page, checks, and captures.
func (j *job) finish(e *supervisor.Session, b *browser.Browser, d *draft) (err error) {
	ctx, cancel := withBrowserLimit(e.Context)
	defer cancel()
	// Before this, a kept machine has been wherever the person who logged in went.
	began := now()
	p, imported := planOf(j.profile, d.Login), d.Source == core.FromImport
	given, err := j.withMarkers(ctx, d.Login, d.state)
	if err != nil {
		return err
	}
	if err := e.Agent.SetLogin(ctx, wire.Login{Tag: tagOf(d.Login), Rules: &p.rules, Vet: imported}, given); err != nil {
		return err
	}
	// Before the site can change any.
	if imported {
		held, err := e.Agent.ReadLogin(ctx)
		if err != nil {
			return err
		}
		d.refused = jar.WithoutMarkers(given).Except(held).Cookies
	}
	if err := j.witness(e, b, j.openAndProve(ctx, b, d)); err != nil {
		return err
	}
	p = planOf(j.profile, d.Login)
	// Its token has moved on, whatever becomes of this draft.
	if j.profile.Exclusive && d.Source == core.FromRebuild {
		if err := j.writeBack(ctx, e.Agent, j.current, p); err != nil {
			return err
		}
	}
	if err := e.Agent.SetLogin(ctx, wire.Login{Rules: &p.rules}, webstate.State{}); err != nil {
		return err
	}
	if !j.profile.KeepMachine {
		// The page may have rotated the token.
		leftOut := d.state.LeftOut
		if d.state, err = e.Agent.ReadLogin(ctx); err != nil {
			return err
		}
		d.state.LeftOut = slices.Compact(slices.Sorted(slices.Values(slices.Concat(leftOut, d.state.LeftOut))))
		// Or else each fork's page would wake with a token that has been used, which a site may take for theft.
		if j.profile.Exclusive {
			err = b.CloseTabs(ctx)
		}
	}
	if b.Close(); err == nil {
		_, err = e.Agent.TakeLogout(ctx) // the login's own
	}
	if err != nil {
		return err
	}
	taken, unpin, err := e.SnapshotForProfile()
	d.SnapshotID, d.unpin = taken.ID, unpin
	if err != nil {
		return err
	}
	return j.notePageHosts(e, d, began)
}

// openAndProve shows that a browser is logged in, unless its owner wants no check, and leaves it with the start page open.
func (j *job) openAndProve(ctx context.Context, b *browser.Browser, d *draft) error {
	if j.profile.Check.None && planOf(j.profile, d.Login).startURL == "" {
		return nil
	}
	hasTabs, err := b.HasTabs(ctx)
	if err != nil {
		return err
	}
	// A kept machine's page may be all that has the login.
	page, err := b.OpenPage(ctx, hasTabs)
	if err != nil {
		return err
	}
	if hasTabs {
		defer page.Close()
	}
	var loaded string
	if j.profile.Check.None {
		d.Check = core.DerivedCheck{}
	} else {
		if err := j.prove(ctx, viewer{b, page}, d); err != nil {
			return err
		}
		d.CheckedAt, loaded = now(), d.Check.URL
	}
	start := planOf(j.profile, d.Login).startURL
	if hasTabs || j.profile.Exclusive || start == loaded {
		return nil
	}
	return page.Load(ctx, start)
}

// commit puts a draft into service in one step. The generation that it replaces, if any, goes, and so do the oldest.
func (j *job) commit(d draft, replaces string) error {
	if d.Source != core.FromRebuild {
		if err := j.noteIfEnded(); err != nil {
			return err
		}
	}
	logins, err := j.Store.Logins(j.ctx, j.profile.ID)
	if err != nil {
		return err
	}
	change := store.ProfileChange{Added: &d.Login}
	kept := 1
	for _, login := range slices.Backward(logins) {
		// Sealed cookies are of no use to a profile that no longer seals them.
		if login.ID == replaces || kept >= core.KeptLogins || (login.HasSealedCookies() && !j.profile.Sealed) {
			change.Dropped = append(change.Dropped, login.ID)
		} else {
			kept++
		}
	}
	if change.SealedState, err = j.seal("state", d.ID, d.state); err != nil {
		return err
	}
	change.Amend = func(p *core.Profile) {
		p.Generations++
		p.Used = withHostsOf(d, *p, j.profile.ProfileSettings)
		d.Number, d.CreatedAt = p.Generations, now()
		// The schedule works out when it really is.
		p.LoginID, p.Revoked, p.RefreshAt = d.ID, false, now()
		if d.Source == core.FromLogin {
			forgetFailures(p)
		}
		p.Failure, p.Cause, p.HasScreenshot = "", "", false
	}
	if err := j.ctx.Err(); err != nil {
		return err
	}
	if err := j.change(change); err != nil {
		return err
	}
	j.failedAt = time.Time{}
	j.Logger.Info("profile has a new generation", "profile", j.profile.Name, "tenant", j.profile.Tenant, "generation", d.Number, "source", d.Source)
	j.host.Collect()
	return j.reschedule(time.Time{})
}

// rebuild makes a new generation of the current one's session, without some of its cookies. It needs an exclusive profile's turn.
func (j *job) rebuild(without ...webstate.Cookie) error {
	d, err := j.newDraft(core.FromRebuild)
	if err != nil {
		return err
	}
	defer d.discard()
	d.User = j.current.User
	if j.profile.CanLogIn() {
		d.RefreshedAt = j.current.RefreshedAt
	}
	if j.current.Basic.Used {
		if d.basic, err = j.Egress.BasicLogin(j.ctx, j.current.JarID); err != nil {
			return err
		}
	}
	if len(without) == 0 {
		// The forks that are running go on rotating its cookies.
		d.JarID, d.Basic = j.current.JarID, j.current.Basic
		d.state, err = j.stateOf(j.ctx, j.current)
	} else {
		d.state, err = j.wholeStateOf(j.ctx, j.current)
		d.state, d.IgnoredExpiries = d.state.Except(webstate.State{Cookies: without}), withNames(d.IgnoredExpiries, without)
	}
	if err == nil {
		err = j.build(&d)
	}
	if err != nil {
		return err
	}
	return j.commit(d, j.current.ID)
}

func withNames(names []string, cookies []webstate.Cookie) []string {
	const most = 200
	names = slices.Clone(names)
	for _, cookie := range cookies {
		names = append(names, cookie.Name)
	}
	return names[max(0, len(names)-most):]
}
