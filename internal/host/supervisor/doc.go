// Package supervisor runs the lifecycle of each sandbox on a host.
//
// A sandbox that has a machine, or a request in progress, has one supervisor. The supervisor's goroutine is the only
// one that changes the sandbox's machine and its record. Requests queue for that goroutine, and run one at a time.
// A caller that wants the sandbox ended cancels the supervisor's context with the reason, so two endings cannot race.
//
// The Registry holds the supervisors, and its exported methods are the requests. Each method of supervisor runs on the
// supervisor's goroutine, unless its comment says that any goroutine may call it.
//
// All persistence is two operations: capture, in capture.go, and start, in start.go.
package supervisor
