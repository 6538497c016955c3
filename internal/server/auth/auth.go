// Package auth issues, checks and revokes the credentials of the API's callers.
//
// There are three kinds. An API key belongs to a tenant. A session is a browser's sign-in to the console. A token is
// part of a URL, and opens one thing in one sandbox. Sessions and tokens act for an API key, and end with that key.
// A revocation also cuts the connections that the credential has opened, on every host of a fleet.
package auth

import (
	"context"

	"cubby/internal/server/console"
	"cubby/internal/storage/store"
	"cubby/internal/sys/seal"
)

// The kinds of notice between hosts. Hosts of two releases must agree on these names.
const (
	// keyNotice names an API key that was deleted, or that had a session signed out.
	keyNotice = "revoked"
	// tokensNotice names a sandbox whose tokens were revoked.
	tokensNotice = "tokens"
)

// Fleet carries revocations between hosts.
type Fleet interface {
	// Elsewhere reports whether the host that a record names is another host than this one.
	Elsewhere(host string) bool
	// Notify has the given hosts, or with nil all other hosts, apply a change that has been stored.
	Notify(ctx context.Context, hosts []string, kind, subject string) error
	// OnNotice sets the function that applies one kind of change on this host.
	OnNotice(kind string, apply func(ctx context.Context, subject string) error)
}

// Config is what the credentials work with.
type Config struct {
	Store *store.Store
	// DataKey is the server's key, from which the key that signs tokens is derived.
	DataKey seal.Key
	// ConsoleNames are the host names under which a browser may sign in.
	ConsoleNames console.Names
	Fleet        Fleet
}

// Service groups the kinds of credential. All its parts are safe for concurrent use.
type Service struct {
	Keys        *Keys
	Sessions    *Sessions
	Tokens      *Tokens
	Connections *Connections
}

// New connects the parts, and subscribes to the revocations of other hosts.
func New(config Config) Service {
	records, fleet := config.Store, config.Fleet
	connections := &Connections{open: map[*connection]bool{}}
	s := Service{
		Keys:     &Keys{store: records, fleet: fleet, connections: connections},
		Sessions: &Sessions{store: records, fleet: fleet, connections: connections, names: config.ConsoleNames},
		Tokens: &Tokens{
			store: records, fleet: fleet, connections: connections, signingKey: config.DataKey.Derive("url tokens"),
		},
		Connections: connections,
	}
	fleet.OnNotice(keyNotice, func(ctx context.Context, keyID string) error {
		if err := s.Keys.cutIfDeleted(ctx, keyID); err != nil {
			return err
		}
		return s.Sessions.cutSignedOut(ctx, keyID)
	})
	fleet.OnNotice(tokensNotice, func(_ context.Context, sandboxID string) error {
		connections.cutTokens(sandboxID)
		return nil
	})
	return s
}
