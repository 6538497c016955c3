package browser

import (
	"context"
	"encoding/json"
	"slices"
	"sync"

	"cubby/internal/guest/proto/devtools"
)

const (
	maxPasskeys = 32
	// maxPasskeyBytes has room for the longest credential id and a 4096-bit RSA key, in base64.
	maxPasskeyBytes = 8 << 10
)

// Passkey is a WebAuthn credential with its private key, so it is a secret. Its JSON is DevTools' WebAuthn.Credential.
type Passkey struct {
	// ID, PrivateKey (PKCS #8) and UserHandle are in base64.
	ID         string `json:"credentialId"`
	PrivateKey string `json:"privateKey"`
	UserHandle string `json:"userHandle,omitempty"`
	// RPID is the domain that the passkey is for.
	RPID string `json:"rpId"`
	// SignCount grows with each use. A site may refuse a count that it has seen, so the new one must be stored.
	SignCount int `json:"signCount"`
	// Resident is set if the site can ask for the passkey without naming it.
	Resident bool `json:"isResidentCredential"`
	// A site may refuse a passkey whose backup flags have changed since it was enrolled.
	BackupEligible bool   `json:"backupEligibility"`
	BackedUp       bool   `json:"backupState"`
	UserName       string `json:"userName,omitempty"`
}

// isValid bounds what a hostile guest can have the server store.
func (k Passkey) isValid() bool {
	size := len(k.ID) + len(k.PrivateKey) + len(k.UserHandle) + len(k.RPID) + len(k.UserName)
	return k.ID != "" && k.PrivateKey != "" && k.RPID != "" && size <= maxPasskeyBytes && k.SignCount >= 0 && k.SignCount < 1<<31
}

// withCount raises the count of the key that has used's id. The guest can change nothing else of a known key.
func withCount(keys []Passkey, used Passkey) (known bool) {
	at := slices.IndexFunc(keys, func(key Passkey) bool { return key.ID == used.ID })
	if at >= 0 && used.isValid() {
		keys[at].SignCount = max(keys[at].SignCount, used.SignCount)
	}
	return at >= 0
}

// authenticator is a virtual authenticator of one tab. It verifies the user and confirms each request by itself.
// It is of the built-in kind. A second one, on USB, would answer the same requests, and make passkeys that the site never learns of.
type authenticator struct {
	session devtools.Session
	id      string
}

func addAuthenticator(ctx context.Context, session devtools.Session, keys []Passkey) (authenticator, error) {
	err := session.Ask(ctx, "WebAuthn.enable", devtools.Params{"enableUI": false}, nil)
	if err != nil {
		return authenticator{}, err
	}
	options := devtools.Params{
		"protocol": "ctap2", "ctap2Version": "ctap2_1", "transport": "internal",
		"hasResidentKey": true, "hasUserVerification": true, "isUserVerified": true, "automaticPresenceSimulation": true,
	}
	var added struct{ AuthenticatorID string }
	err = session.Ask(ctx, "WebAuthn.addVirtualAuthenticator", devtools.Params{"options": options}, &added)
	if err != nil {
		return authenticator{}, err
	}
	for _, key := range keys {
		params := devtools.Params{"authenticatorId": added.AuthenticatorID, "credential": key}
		err = session.Ask(ctx, "WebAuthn.addCredential", params, nil)
		if err != nil {
			return authenticator{}, err
		}
	}
	return authenticator{session, added.AuthenticatorID}, nil
}

// exists is false once Chromium has dropped the authenticator, which it does when any session with the tab ends.
func (a authenticator) exists(ctx context.Context) bool {
	params := devtools.Params{"authenticatorId": a.id, "isUserVerified": true}
	return a.session.Ask(ctx, "WebAuthn.setUserVerified", params, nil) == nil
}

// AddPasskeys gives the page a virtual authenticator that holds keys. It must be called before the page loads a site.
// The function that it returns gives the same keys with their new counts, even after the page has closed.
func (p *Page) AddPasskeys(ctx context.Context, keys []Passkey) (read func(context.Context) ([]Passkey, error), err error) {
	// The page's own session has its listener already.
	own, err := p.Root().AttachPage(ctx, p.TargetID)
	if err != nil {
		return nil, Explain(ctx, err)
	}
	var mu sync.Mutex
	counted := slices.Clone(keys)
	own.Listen(func(event devtools.Message) {
		var used struct{ Credential Passkey }
		if event.Method == "WebAuthn.credentialAsserted" && json.Unmarshal(event.Params, &used) == nil {
			mu.Lock()
			defer mu.Unlock()
			withCount(counted, used.Credential)
		}
	})
	device, err := addAuthenticator(ctx, own.Session, keys)
	if err != nil {
		return nil, Explain(ctx, err)
	}
	return func(ctx context.Context) ([]Passkey, error) {
		// Any answer comes after the events that were on their way.
		device.exists(ctx)
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(counted), nil
	}, nil
}
