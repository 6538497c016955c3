package profile_test

import (
	"testing"
	"time"

	"cubby/internal/core"
	"cubby/internal/profile"
)

// expectPageChecks ends the test unless work causes so many checks that load a page.
func (r *rig) expectPageChecks(want int, work func()) {
	r.T.Helper()
	r.site.with(func(s *siteState) { s.pageChecks = 0 })
	work()
	var got int
	r.site.with(func(s *siteState) { got = s.pageChecks })
	expectEqual(r, "the number of checks that loaded a page", got, want)
}

// runTask checks a login before and after some work, as cubby run does. It reports whether the login was lost.
func (r *rig) runTask(work func()) (lost bool) {
	r.T.Helper()
	r.Sleep(time.Second)
	id := r.fork().ID
	defer r.remove(id)
	work()
	outcome, err := r.Host.Sandboxes.CheckLogin(r.T.Context(), tenant, id)
	r.Check(err)
	return outcome.Lost
}

func (r *rig) runGoodTask() {
	r.T.Helper()
	expectEqual(r, "whether the login was lost", r.runTask(func() {}), false)
}

func TestWhichChecksTakeOneRequest(t *testing.T) {
	for name, test := range map[string]struct {
		site       func(*siteState)
		exclusive  bool
		pageChecks int
	}{
		"a server that knows its sessions":   {site: func(*siteState) {}},
		"a server that trusts any cookie":    {site: func(s *siteState) { s.trustsAnyCookie = true }, pageChecks: 2},
		"a page that asks for data":          {site: func(s *siteState) { s.asksForData = true }, pageChecks: 2},
		"a page that depends on its storage": {site: func(s *siteState) { s.scripts = "" }, pageChecks: 2},
		"an exclusive profile":               {site: func(*siteState) {}, exclusive: true, pageChecks: 2},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(request *profile.Request) { request.Exclusive = test.exclusive }, func(r *rig) {
				r.site.with(test.site)
				r.Check(r.logIn())
				r.expectPageChecks(test.pageChecks, r.runGoodTask)

				expectEqual(r, "whether a logout in a task is reported", r.runTask(r.site.endSessions), true)
				r.site.endSessions()
				r.Sleep(time.Second)
				expectEqual(r, "the login of an ended session's fork", r.fork().Login, core.LoginRenewed)
			})
		})
	}
}

func TestChangedScriptsNeedThePageUntilTheCheckIsDerivedAgain(t *testing.T) {
	run(t, nil, func(r *rig) {
		r.Check(r.logIn())
		r.site.with(func(s *siteState) { s.scripts = "second release" })
		r.expectPageChecks(2, r.runGoodTask)
		r.expectPasswordsSent(1)
		r.Check(r.logIn())
		r.expectPageChecks(2, r.runGoodTask)

		r.Sleep(25 * time.Hour)
		r.Check(r.logIn())
		r.expectPageChecks(0, r.runGoodTask)
	})
}

func TestANewLoginInheritsTheOneRequestIfItsPageIsTheSame(t *testing.T) {
	run(t, nil, func(r *rig) {
		r.Check(r.logIn())
		r.Check(r.logIn())
		r.expectPageChecks(0, r.runGoodTask)

		r.site.with(func(s *siteState) { s.asksForData = true })
		r.Check(r.logIn())
		r.expectPageChecks(2, r.runGoodTask)
	})
}

func TestAWakeLoadsThePageBecauseItsTabsAreHeld(t *testing.T) {
	run(t, nil, func(r *rig) {
		id := r.fork().ID
		r.Check(r.Host.Sandboxes.Hibernate(r.T.Context(), tenant, id, "a test"))
		r.expectPageChecks(1, func() { r.Check(r.Host.Sandboxes.Wake(r.T.Context(), tenant, id)) })
	})
}
