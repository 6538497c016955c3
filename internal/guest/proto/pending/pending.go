// Package pending tells whether a page has work left to do, such as a timer or an animation.
//
// The agent adds Tracker to every document, and the server calls Await. A snapshot keeps the tracker that it was
// made with, so the fields of a query and of an answer must keep their meaning.
package pending

import (
	"context"
	_ "embed"
	"fmt"
	"time"

	"cubby/internal/guest/proto/devtools"
)

// Tracker is the script that must run in a page's own world, before the page's scripts.
//
//go:embed tracker.js
var Tracker string

// Query says what Await waits for.
type Query struct {
	// Limit is the longest wait. A timer that is due later does not count as pending.
	Limit time.Duration
	// Drawn asks for an animation frame first, in which the page's observers and scroll listeners run.
	Drawn bool
	// AfterRequest says that the page has just made a request, whose answer may come by a socket or a long poll.
	AfterRequest bool
}

// Answer is the state of a page at the end of Await.
type Answer struct {
	// Idle is set if the page had nothing left to run within the limit. Requests are not covered.
	Idle bool
	// ReadyState is document.readyState.
	ReadyState string
	// Title and URL are those of an idle page, as the page tells them. A page can lie.
	Title, URL string
}

// queryScript avoids the global dispatchEvent, since a page may have a function of its own by that name.
const queryScript = `(() => {
	const detail = { limit: %d, drawn: %t, afterRequest: %t };
	document.dispatchEvent.call(window, new CustomEvent("cubby-pending", { detail }));
	return detail.answer;
})()`

// Await waits until a page is idle, or until the query's limit.
// If the page's document has no tracker, Await returns at once, and isTracked is false.
func Await(ctx context.Context, page devtools.Session, query Query) (answer Answer, isTracked bool, err error) {
	var reply struct{ Result struct{ Value Answer } }
	err = page.Ask(ctx, "Runtime.evaluate", devtools.Params{
		"expression":    fmt.Sprintf(queryScript, query.Limit.Milliseconds(), query.Drawn, query.AfterRequest),
		"awaitPromise":  true,
		"returnByValue": true,
		"silent":        true,
	}, &reply)
	answer = reply.Result.Value
	return answer, answer.ReadyState != "", err
}
