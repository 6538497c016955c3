package profile

import (
	"context"
	"slices"

	"cubby/internal/core"
	"cubby/internal/guest/proto/webstate"
	"cubby/internal/guest/proto/wire"
	"cubby/internal/host"
	"cubby/internal/network/gateway/jar"
)

// maxIgnoredExpiries bounds the cookie names that a generation remembers. The site chooses them.
const maxIgnoredExpiries = 200

// build gives a draft its snapshot. It carries the draft's state into a new sandbox, which has never seen a password,
// and captures that sandbox.
func (j *job) build(d *draft) error {
	if err := j.addJar(d); err != nil {
		return err
	}
	capture := func(box *loginSandbox) error { return j.checkAndCapture(box, d) }
	fromTemplate := host.LoginSpec{JarID: d.JarID, Network: pageNetwork(j.profile)}
	if snapshotID := j.keptMachine(); snapshotID != "" && d.Source == core.FromRebuild {
		fromSnapshot := fromTemplate
		fromSnapshot.SnapshotID = snapshotID
		err := j.withLoginSandbox(fromSnapshot, capture)
		if core.CodeOf(err) != core.CodeSnapshotDamaged {
			return err
		}
	}
	return j.withLoginSandbox(fromTemplate, capture)
}

// keptMachine returns the snapshot that a rebuild must start from, or "" to start from the template.
// With KeepMachine, the login may be in the machine's memory, and in no cookie or storage.
func (j *job) keptMachine() string {
	if !j.profile.KeepMachine {
		return ""
	}
	kept, err := j.store.Snapshots.GetIncludingDeleted(j.ctx, j.current.SnapshotID)
	if err != nil || kept.Template != j.profile.Template {
		return ""
	}
	return kept.ID
}

// addJar moves a draft's sealed cookies and HTTP Basic login into a new jar in the gateway.
// It does nothing if the draft needs no jar, or has one that suits the profile.
func (j *job) addJar(d *draft) error {
	mustSealCookies := j.profile.Sealed && !d.HasSealedCookies()
	mustStoreBasic := d.basic != nil && d.JarID == ""
	if !mustSealCookies && !mustStoreBasic {
		return nil
	}
	var sealed jar.Contents
	if mustSealCookies {
		previous, err := j.currentSealedCookies()
		if err != nil {
			return err
		}
		d.state, sealed = splitSealed(d.state, planOf(j.profile, d.Login))
		// The new jar need not learn again that the site rotates its token.
		sealed.Rotates = previous.Rotates
		// Running forks have markers for the previous jar's sites.
		sealed.Sites = sortedSet(sealed.Sites, previous.Sites)
	}
	jarID, err := j.egress.AddJar(j.ctx, j.profile.ID, sealed, d.basic)
	if err != nil {
		return err
	}
	d.JarID = jarID
	d.Basic = core.BasicUse{Used: d.basic != nil, Alone: !mustSealCookies}
	return nil
}

// currentSealedCookies returns the sealed cookies of the current generation, if it has any.
func (j *job) currentSealedCookies() (jar.Contents, error) {
	if !j.current.HasSealedCookies() {
		return jar.Contents{}, nil
	}
	return j.sealedCookies(j.ctx, j.current)
}

// checkAndCapture gives a sandbox a draft's state, checks the login, opens the start page, and takes the snapshot.
func (j *job) checkAndCapture(box *loginSandbox, d *draft) error {
	ctx, cancel := withCheckTimeout(box.Context)
	defer cancel()
	// Earlier connections are not the pages': a kept machine has been wherever the person who logged in went.
	began := now()
	if err := j.installDraft(ctx, box, d); err != nil {
		return err
	}
	if err := j.checkAndOpenStartPage(ctx, box.browser, d); err != nil {
		return j.addDiagnostics(box, err)
	}
	// The check may have rotated the token, so the current generation needs the new token even if this draft fails.
	if j.profile.Exclusive && d.Source == core.FromRebuild {
		if err := j.writeBack(ctx, box.Agent, j.current, planOf(j.profile, d.Login)); err != nil {
			return err
		}
	}
	if err := j.prepareForCapture(ctx, box, d); err != nil {
		return err
	}
	snapshot, unpin, err := box.SnapshotForProfile()
	if err != nil {
		return err
	}
	d.SnapshotID, d.unpin = snapshot.ID, unpin
	return j.addPageHosts(box, d, began)
}

// installDraft gives a sandbox a draft's state. For an import, it also finds the cookies that the browser rejects.
func (j *job) installDraft(ctx context.Context, box *loginSandbox, d *draft) error {
	given, err := j.withMarkers(ctx, d.Login, d.state)
	if err != nil {
		return err
	}
	rules := planOf(j.profile, d.Login).rules
	isImport := d.Source == core.FromImport
	if err := box.Agent.SetLogin(ctx, wire.Login{Tag: tagOf(d.Login), Rules: &rules, Vet: isImport}, given); err != nil {
		return err
	}
	if !isImport {
		return nil
	}
	// This is read now, before the site can change any cookie.
	kept, err := box.Agent.ReadLogin(ctx)
	if err != nil {
		return err
	}
	d.rejectedCookies = jar.WithoutMarkers(given).Except(kept).Cookies
	return nil
}

// checkAndOpenStartPage shows that a browser is logged in, unless the owner wants no check.
// It leaves the browser with the start page open.
func (j *job) checkAndOpenStartPage(ctx context.Context, b Browser, d *draft) error {
	if j.profile.Check.None && planOf(j.profile, d.Login).startURL == "" {
		return nil
	}
	hasTabs, err := b.HasTabs(ctx)
	if err != nil {
		return err
	}
	// A kept machine's tab may be all that has the login, so the check leaves it alone, and uses a hidden page.
	page, err := b.OpenPage(ctx, hasTabs)
	if err != nil {
		return err
	}
	if hasTabs {
		defer page.Close()
	}
	var loadedURL string
	if j.profile.Check.None {
		d.Check = core.DerivedCheck{}
	} else {
		if err := j.verifyDraft(ctx, viewer{b, page}, d); err != nil {
			return err
		}
		d.CheckedAt = now()
		loadedURL = d.Check.URL
	}
	startURL := planOf(j.profile, d.Login).startURL
	if hasTabs || j.profile.Exclusive || startURL == loadedURL {
		return nil
	}
	return page.Load(ctx, startURL)
}

// prepareForCapture leaves a checked sandbox as its forks should find it, and the draft with the sandbox's state.
func (j *job) prepareForCapture(ctx context.Context, box *loginSandbox, d *draft) error {
	// The check may have found the login page, which the rules name.
	rules := planOf(j.profile, d.Login).rules
	if err := box.Agent.SetLogin(ctx, wire.Login{Rules: &rules}, webstate.State{}); err != nil {
		return err
	}
	if !j.profile.KeepMachine {
		// The page may have rotated the token.
		state, err := box.Agent.ReadLogin(ctx)
		if err != nil {
			return err
		}
		state.LeftOut = sortedSet(d.state.LeftOut, state.LeftOut)
		d.state = state
	}
	// An open page would wake in each fork with a token that has been used, which a site may take for theft.
	if j.profile.Exclusive && !j.profile.KeepMachine {
		if err := box.browser.CloseTabs(ctx); err != nil {
			return err
		}
	}
	box.browser.Close()
	// The agent may have seen the login page during the login. No fork should report that as a logout.
	_, err := box.Agent.TakeLogout(ctx)
	return err
}

// rebuild makes a new generation from the current generation's session, without some of its cookies.
// For an exclusive profile, the exclusive lock must be held.
func (j *job) rebuild(without ...webstate.Cookie) error {
	d, err := j.newDraft(core.FromRebuild)
	if err != nil {
		return err
	}
	defer d.release()
	d.User = j.current.User
	// A rebuild counts as a refresh only for a profile that has no other way to refresh.
	if j.profile.CanLogIn() {
		d.RefreshedAt = j.current.RefreshedAt
	}
	if err := j.copySession(d, without); err != nil {
		return err
	}
	if err := j.build(d); err != nil {
		return err
	}
	return j.publish(d)
}

// copySession gives a draft the current generation's cookies, storage and HTTP Basic login, without some cookies.
func (j *job) copySession(d *draft, without []webstate.Cookie) (err error) {
	if j.current.Basic.Used {
		d.basic, err = j.egress.BasicLogin(j.ctx, j.current.JarID)
		if err != nil {
			return err
		}
	}
	if len(without) == 0 {
		// The jar is shared and not copied, because running forks go on rotating its cookies.
		d.JarID = j.current.JarID
		d.Basic = j.current.Basic
		d.state, err = j.guestState(j.ctx, j.current)
		return err
	}
	state, err := j.wholeState(j.ctx, j.current)
	if err != nil {
		return err
	}
	d.state = state.Except(webstate.State{Cookies: without})
	d.IgnoredExpiries = appendNames(d.IgnoredExpiries, without)
	return nil
}

// appendNames returns a copy of names with the cookies' names added. It keeps the newest maxIgnoredExpiries.
func appendNames(names []string, cookies []webstate.Cookie) []string {
	names = slices.Clone(names)
	for _, cookie := range cookies {
		names = append(names, cookie.Name)
	}
	return names[max(0, len(names)-maxIgnoredExpiries):]
}
