package profile_test

import (
	"testing"
	"time"

	"cubby/internal/core"
)

func TestAForkOfAnEndedSessionGetsANewLogin(t *testing.T) {
	run(t, nil, func(r *rig) {
		expectEqual(r, "the first fork's login", r.fork().Login, core.LoginValid)
		r.site.endSessions()
		r.Sleep(time.Second)
		expectEqual(r, "the second fork's login", r.fork().Login, core.LoginRenewed)
		r.expectPasswordsSent(2)
	})
}

func TestASiteThatIsDownIsNotALogout(t *testing.T) {
	run(t, nil, func(r *rig) {
		running := r.fork().ID
		r.site.setDown(true)
		r.Sleep(time.Second)
		r.ExpectCode(r.forkError(), core.CodeSiteUnavailable)
		_, err := r.manager.Check(r.T.Context(), tenant, profileName)
		r.ExpectCode(err, core.CodeSiteUnavailable)
		r.reportLogout(running)
		expectEqual(r, "the status", r.view().Status(), "ready")
		expectEqual(r, "the alert", r.needsPerson.Load(), false)

		r.site.setDown(false)
		expectEqual(r, "the fork's login", r.fork().Login, core.LoginValid)
		r.expectPasswordsSent(1)
	})
}

func TestATasksLogoutCausesALoginOnlyOnceItIsConfirmed(t *testing.T) {
	run(t, nil, func(r *rig) {
		id := r.fork().ID
		r.setToken(id, "spoilt by the task")
		r.reportLogout(id)
		r.expectLoggedIn(id)
		r.expectPasswordsSent(1)

		r.site.endSessions()
		r.Sleep(time.Minute) // the host spaces a guest's reports out
		r.reportLogout(id)
		r.expectLoggedIn(id)
		r.expectPasswordsSent(2)
	})
}

func TestAHibernatedSandboxTakesTheNewerLoginWhenItWakes(t *testing.T) {
	run(t, nil, func(r *rig) {
		id := r.fork().ID
		r.Check(r.Host.Sandboxes.Hibernate(r.T.Context(), tenant, id, "a test"))
		r.site.endSessions()
		r.Check(r.logIn())
		r.Check(r.Host.Sandboxes.Wake(r.T.Context(), tenant, id))
		r.expectLoggedIn(id)
		r.expectPasswordsSent(2)
		expectEqual(r, "whether its pages are held", r.Machine(id).Guest().PagesHeld, false)
	})
}
