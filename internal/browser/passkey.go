package browser

import (
	"context"
	"encoding/json"
	"slices"
	"sync"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/webauthn"

	"cubby/internal/browser/cdpcall"
	"cubby/internal/guest/proto/devtools"
)

const (
	maxPasskeys = 32
	// maxPasskeyBytes has room for the longest credential id and a 4096-bit RSA key, in base64.
	maxPasskeyBytes = 8 << 10
)

// Passkey is a WebAuthn credential with its private key, so it is a secret.
// Its JSON is both the stored format and DevTools' WebAuthn.Credential.
type Passkey struct {
	// ID, PrivateKey (PKCS #8) and UserHandle are in base64.
	ID         string `json:"credentialId"`
	PrivateKey string `json:"privateKey"`
	UserHandle string `json:"userHandle,omitempty"`
	// RPID is the domain that the passkey is for.
	RPID string `json:"rpId"`
	// SignCount grows with each use. A site may refuse a count that it has seen, so the new count must be stored.
	SignCount int `json:"signCount"`
	// Resident is set if the site can ask for the passkey without naming it.
	Resident bool `json:"isResidentCredential"`
	// A site may refuse a passkey whose backup flags have changed since it was enrolled.
	BackupEligible bool   `json:"backupEligibility"`
	BackedUp       bool   `json:"backupState"`
	UserName       string `json:"userName,omitempty"`
}

// isValid reports whether a passkey is complete, and within the limits on what a hostile guest can have stored.
func (k Passkey) isValid() bool {
	size := len(k.ID) + len(k.PrivateKey) + len(k.UserHandle) + len(k.RPID) + len(k.UserName)
	isComplete := k.ID != "" && k.PrivateKey != "" && k.RPID != ""
	return isComplete && size <= maxPasskeyBytes && k.SignCount >= 0 && k.SignCount < 1<<31
}

// updateSignCount raises the count of the key that has used's id. The guest can change nothing else of a known key.
func updateSignCount(keys []Passkey, used Passkey) (known bool) {
	at := slices.IndexFunc(keys, func(key Passkey) bool { return key.ID == used.ID })
	if at >= 0 && used.isValid() {
		keys[at].SignCount = max(keys[at].SignCount, used.SignCount)
	}
	return at >= 0
}

// authenticator is a virtual authenticator of one tab. It verifies the user and confirms each request by itself.
// It is a platform authenticator. A second, USB authenticator would answer the same requests, and create passkeys that
// the site never learns of.
type authenticator struct {
	session devtools.Session
	id      webauthn.AuthenticatorID
}

// These parameters replace cdproto's, which would have a Passkey's base64 decoded only to encode it again.
type (
	addCredentialParams struct {
		AuthenticatorID webauthn.AuthenticatorID `json:"authenticatorId"`
		Credential      Passkey                  `json:"credential"`
	}
	removeCredentialParams struct {
		AuthenticatorID webauthn.AuthenticatorID `json:"authenticatorId"`
		CredentialID    string                   `json:"credentialId"`
	}
)

var (
	addCredential    = cdp.Command[addCredentialParams, cdp.Empty]{Method: webauthn.CommandAddCredential}
	removeCredential = cdp.Command[removeCredentialParams, cdp.Empty]{Method: webauthn.CommandRemoveCredential}
)

// authenticatorOptions leaves the other capabilities false, as Chromium does by default.
var authenticatorOptions = &webauthn.VirtualAuthenticatorOptions{
	Protocol:                    webauthn.AuthenticatorProtocolCtap2,
	Ctap2version:                webauthn.Ctap2versionCtap21,
	Transport:                   webauthn.AuthenticatorTransportInternal,
	HasResidentKey:              true,
	HasUserVerification:         true,
	IsUserVerified:              true,
	AutomaticPresenceSimulation: true,
}

func addAuthenticator(ctx context.Context, session devtools.Session, keys []Passkey) (authenticator, error) {
	if err := cdpcall.Run(ctx, session, webauthn.Enable, webauthn.EnableParams{EnableUI: new(false)}); err != nil {
		return authenticator{}, err
	}
	params := webauthn.AddVirtualAuthenticatorParams{Options: authenticatorOptions}
	added, err := cdpcall.Call(ctx, session, webauthn.AddVirtualAuthenticator, params)
	if err != nil {
		return authenticator{}, err
	}
	for _, key := range keys {
		if err := cdpcall.Run(ctx, session, addCredential, addCredentialParams{added.AuthenticatorID, key}); err != nil {
			return authenticator{}, err
		}
	}
	return authenticator{session, added.AuthenticatorID}, nil
}

// exists reports whether Chromium still has the authenticator, which it drops when any session with the tab ends.
func (a authenticator) exists(ctx context.Context) bool {
	params := webauthn.SetUserVerifiedParams{AuthenticatorID: a.id, IsUserVerified: true}
	return cdpcall.Run(ctx, a.session, webauthn.SetUserVerified, params) == nil
}

// replace stores a passkey in place of any that has the same id, and does not wait.
func (a authenticator) replace(key Passkey) {
	cdpcall.Send(a.session, removeCredential, removeCredentialParams{a.id, key.ID})
	cdpcall.Send(a.session, addCredential, addCredentialParams{a.id, key})
}

// AddPasskeys gives the page a virtual authenticator that holds keys. It must be called before the page loads a site.
// The returned function gives the same keys with their new counts, even after the page has closed.
func (p *Page) AddPasskeys(ctx context.Context, keys []Passkey) (func(context.Context) ([]Passkey, error), error) {
	// This needs a second session, because the page's own session already has a listener.
	own, err := p.Root().AttachPage(ctx, p.TargetID)
	if err != nil {
		return nil, Explain(ctx, err)
	}
	var mu sync.Mutex
	counted := slices.Clone(keys)
	own.Listen(func(event devtools.Message) {
		var used struct{ Credential Passkey }
		if event.Method == webauthn.CredentialAsserted.Method && json.Unmarshal(event.Params, &used) == nil {
			mu.Lock()
			defer mu.Unlock()
			updateSignCount(counted, used.Credential)
		}
	})
	device, err := addAuthenticator(ctx, own.Session, keys)
	if err != nil {
		return nil, Explain(ctx, err)
	}
	return func(ctx context.Context) ([]Passkey, error) {
		// This round trip flushes the events in flight, which arrive before its answer.
		device.exists(ctx)
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(counted), nil
	}, nil
}
