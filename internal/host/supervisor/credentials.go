package supervisor

import (
	"cubby/internal/guest/proto/webstate"
	"cubby/internal/guest/proto/wire"
)

// AdmitEnv refuses a command's environment variables if they hold a credential that the sandbox's isolation is too
// weak for.
func (s *Session) AdmitEnv(env map[string]string) error {
	return s.supervisor.Network.CheckEnv(s.supervisor.currentRecord(), env)
}

// GiveCookies adds cookies and storage to all of a sandbox's browsers, and returns the cookies that they refused.
// If nobody has stated what the sandbox may reach, it is first limited to the cookies' hosts.
func (s *Session) GiveCookies(state webstate.State) (refused []webstate.Cookie, err error) {
	// A sandbox that has no browser is refused here, before its policy changes.
	if err := s.Agent.SetLogin(s.Context, wire.Login{}, webstate.State{}); err != nil {
		return nil, err
	}
	if err := s.supervisor.Network.FenceToLogin(s.Context, s.supervisor.currentRecord(), state); err != nil {
		return nil, err
	}
	if err := s.Agent.SetLogin(s.Context, wire.Login{Vet: true}, state); err != nil {
		return nil, err
	}
	held, err := s.Agent.PeekLogin(s.Context)
	if err != nil {
		return nil, err
	}
	return state.Except(held).Cookies, nil
}
