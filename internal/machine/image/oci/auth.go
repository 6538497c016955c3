package oci

import (
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
)

// Auth is the credentials for a registry. It converts to and from client.RegistryAuth.
type Auth struct {
	Username, Password, IdentityToken string
}

// LocalAuth returns the credentials that the user's Docker or Podman configuration
// holds for the reference's registry, or nil. It may run their credential helper,
// so it is for the client's side only.
func LocalAuth(reference string) (*Auth, error) {
	parsed, err := parseReference(reference)
	if err != nil {
		return nil, err
	}
	authenticator, err := authn.DefaultKeychain.Resolve(parsed.Context())
	if err != nil {
		return nil, fmt.Errorf("read Docker's configuration: %w", err)
	}
	found, err := authenticator.Authorization()
	if err != nil {
		return nil, fmt.Errorf("read Docker's credentials: %w", err)
	}
	auth := Auth{Username: found.Username, Password: found.Password, IdentityToken: found.IdentityToken}
	if auth == (Auth{}) {
		return nil, nil
	}
	return &auth, nil
}

// mask removes the credentials from text.
func (a *Auth) mask(text string) string {
	if a == nil {
		return text
	}
	basic := base64.StdEncoding.EncodeToString([]byte(a.Username + ":" + a.Password))
	for _, secret := range []string{basic, a.Password, a.IdentityToken} {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "***")
		}
	}
	return text
}
