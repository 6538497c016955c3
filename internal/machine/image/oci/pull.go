package oci

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

// Pull finds the linux/amd64 image that reference names; WriteRoot downloads its layers.
// All requests go through roundTripper, and carry auth or, if it is nil, no credentials.
func Pull(ctx context.Context, reference string, auth *Auth, roundTripper http.RoundTripper) (*Image, error) {
	if roundTripper == nil {
		return nil, errors.New("pull an image: no transport was given")
	}
	parsed, err := parseReference(reference)
	if err != nil {
		return nil, err
	}
	authenticator := authn.Anonymous
	if auth != nil {
		authenticator = authn.FromConfig(authn.AuthConfig{
			Username: auth.Username, Password: auth.Password, IdentityToken: auth.IdentityToken,
		})
	}
	puller, err := remote.NewPuller(
		remote.WithAuth(authenticator),
		remote.WithTransport(markingTransport{roundTripper}),
		remote.WithUserAgent("cubby"),
	)
	if err != nil {
		return nil, fmt.Errorf("pull an image: %w", err)
	}
	choice := newChooser(&registryStore{puller: puller, reference: parsed, auth: auth})
	if err := choice.visit(ctx, parsed.Identifier()); err != nil {
		return nil, err
	}
	return choice.image()
}

func parseReference(reference string) (name.Reference, error) {
	parsed, err := name.ParseReference(reference)
	if err != nil {
		// The message does not quote the reference, which may have been written as user:password@host.
		return nil, invalid("the image reference is malformed; " +
			"write it in lower case with no https://, like python:3.13-slim or ghcr.io/team/image:tag")
	}
	return parsed, nil
}

// registryStore is the store in one repository of a registry.
type registryStore struct {
	puller    *remote.Puller
	reference name.Reference
	auth      *Auth
}

func (s *registryStore) nameOf(digest v1.Hash) string { return digest.String() }

func (s *registryStore) lacks(string) bool { return false }

func (s *registryStore) openManifest(ctx context.Context, identifier string) (io.ReadCloser, error) {
	reference := s.reference
	if identifier != reference.Identifier() {
		reference = reference.Context().Digest(identifier)
	}
	found, err := s.puller.Get(ctx, reference)
	if err != nil {
		return nil, s.explain(ctx, err)
	}
	return io.NopCloser(bytes.NewReader(found.Manifest)), nil
}

// openBlob asks only the registry. It ignores the URLs that a manifest may give for a layer.
func (s *registryStore) openBlob(ctx context.Context, digest string) (io.ReadCloser, error) {
	blob, err := s.puller.Layer(ctx, s.reference.Context().Digest(digest))
	if err != nil {
		return nil, s.explain(ctx, err)
	}
	content, err := blob.Compressed()
	if err != nil {
		return nil, s.explain(ctx, err)
	}
	return content, nil
}

// explain turns the library's error into one for users. It never includes the library's message, which can quote a
// registry's reply, and so credentials.
func (s *registryStore) explain(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	image, registry := s.reference.String(), s.reference.Context().RegistryStr()
	if refusal, ok := errors.AsType[*transport.Error](err); ok {
		switch refusal.StatusCode {
		case http.StatusUnauthorized, http.StatusForbidden:
			return invalid("unauthorized: %s refused access to %s; "+
				"check its name and, if it is private, run docker login %s", registry, image, registry)
		case http.StatusNotFound:
			return invalid("the image %s, or a part of it, was not found; check its name and tag", image)
		case http.StatusTooManyRequests:
			return invalid("%s is limiting pulls; wait, or run docker login %s", registry, registry)
		}
		return invalid("%s answered with status %d for %s; try again later", registry, refusal.StatusCode, image)
	}
	if failure, ok := errors.AsType[*connectionError](err); ok {
		return invalid("cannot reach %s to pull %s: %.300s", failure.host, image, s.auth.mask(failure.Error()))
	}
	return invalid("%s did not answer as a registry should for %s; check the reference", registry, image)
}

// markingTransport wraps its errors in connectionError, so that explain can tell them from the library's errors.
type markingTransport struct{ http.RoundTripper }

func (m markingTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := m.RoundTripper.RoundTrip(request)
	if err != nil {
		return nil, &connectionError{error: err, host: request.URL.Host}
	}
	return response, nil
}

// connectionError says why a host could not be reached.
type connectionError struct {
	error
	host string
}

func (e *connectionError) Unwrap() error { return e.error }
