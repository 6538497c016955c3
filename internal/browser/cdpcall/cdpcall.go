// Package cdpcall sends cdproto's typed DevTools commands over a devtools session.
//
// Only the server uses it: the guest's agent shares the transport, and must not link cdproto.
//
// Results are decoded by encoding/json, which accepts unknown fields and unknown enum values. A hostile guest can
// still leave any pointer in a cdproto result nil. So a result that has pointers is decoded into a small struct of
// the caller's own: see Returning.
package cdpcall

import (
	"context"

	"github.com/chromedp/cdproto/cdp"
)

// Session is a DevTools session. A devtools.Session satisfies it, as does any type that embeds one.
type Session interface {
	Tell(method string, params any)
	Begin(method string, params any) func(ctx context.Context, result any) error
}

// Call sends a command, and returns its result.
func Call[P, R any](ctx context.Context, session Session, command cdp.Command[P, R], params P) (R, error) {
	return Begin(session, command, params)(ctx)
}

// Run sends a command, and waits for it to finish. The result is not decoded.
func Run[P, R any](ctx context.Context, session Session, command cdp.Command[P, R], params P) error {
	return session.Begin(command.Method, withExplicitZeros(params))(ctx, nil)
}

// Send sends a command without waiting for the reply, so a failure goes unnoticed.
func Send[P, R any](session Session, command cdp.Command[P, R], params P) {
	session.Tell(command.Method, withExplicitZeros(params))
}

// Pending waits for the result of a command that has been sent.
type Pending[R any] func(context.Context) (R, error)

// Begin sends a command now, so that several can be in flight. The caller must call the result exactly once.
func Begin[P, R any](session Session, command cdp.Command[P, R], params P) Pending[R] {
	wait := session.Begin(command.Method, withExplicitZeros(params))
	return func(ctx context.Context) (R, error) {
		var result R
		err := wait(ctx, &result)
		return result, err
	}
}

// Returning returns the same command with another type for its result.
func Returning[Result, P, R any](command cdp.Command[P, R]) cdp.Command[P, Result] {
	return cdp.Command[P, Result](command)
}
