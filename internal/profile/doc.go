// Package profile keeps logins alive. It logs in, checks the login before a sandbox is handed over, renews the login,
// and revokes it.
//
// # Terms
//
//   - A generation (core.Login) is one logged-in state of a profile: cookies and storage, and a snapshot that has them.
//     One generation is current, and tasks get forks of its snapshot. A draft is a generation that is not stored yet.
//   - A job is a piece of work on one profile. Only jobs add or drop generations, and a profile runs one at a time.
//   - A login sandbox is a sandbox that a job makes for itself, and deletes afterwards. No task runs in it.
//   - A rebuild makes a new generation from the current generation's session, without logging in.
//   - A guestCheck checks the login of a task's sandbox. A task's guest is untrusted, so its report of a logout is
//     confirmed in a login sandbox before it causes a login.
//
// # Profiles and the host
//
// The manager drives its host through the interfaces Sandboxes, Templates and Network. The host calls back through
// host.Logins, and only for the sandboxes of tasks. A login sandbox causes no callback, so a job never waits for
// another job of its own profile.
//
// # Lock order
//
// A goroutine waits for these locks only in this order:
//
//  1. profileState.exclusiveLock, which only exclusive profiles use. A task's sandbox holds it while it has a machine,
//     and a job holds it if the job may use the token. A scheduled refresh already has the job lock, so it tries this
//     lock without waiting.
//  2. profileState.jobLock, for the whole of a job.
//  3. The fleet's lock on the profile, for the whole of a job.
//  4. A slot of the tenant in loginSlots, and then a slot of the host, for the life of a login sandbox.
//  5. The egress manager's change lock, and then a transaction of the store.
//
// Manager.pinLock is held only around calls to the store. Manager.mu guards fields, and so does Interactive.mu, which
// may be taken under it. Nothing blocks while either is held.
package profile
