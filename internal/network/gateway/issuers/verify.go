// Package issuers completes a site's certificate chain from the URLs in its certificates (AIA), as browsers do.
//
// A fetched certificate is only ever a candidate intermediate: the chain must still end in a trusted root.
package issuers

import (
	"bytes"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"
)

const (
	// maxFetches is Chromium's bound for one chain.
	maxFetches = 5
	// maxDepth bounds the walk up a chain, which may be a loop.
	maxDepth = 8
)

// FetchFunc returns the certificates at a URL. Its errors may be shown to the guest.
type FetchFunc func(ctx context.Context, url string) ([]*x509.Certificate, error)

// Verify checks a chain as a site presented it, leaf first. It fetches only if an unknown issuer is all that is wrong.
func Verify(ctx context.Context, presented []*x509.Certificate, options x509.VerifyOptions, fetch FetchFunc) error {
	leaf, known := presented[0], slices.Clone(presented[1:])
	verify := func() error {
		options.Intermediates = x509.NewCertPool()
		for _, each := range known {
			options.Intermediates.AddCert(each)
		}
		_, err := leaf.Verify(options)
		return err
	}
	err := verify()
	var fetchErr error
	fetches := 0
	// Every certificate up the chain is tried, since a site may present an intermediate that leads nowhere.
	for child, depth := leaf, 0; child != nil && depth < maxDepth; child, depth = issuerOf(child, known), depth+1 {
		for _, url := range child.IssuingCertificateURL {
			if !isUnknownIssuer(err) || fetches == maxFetches {
				break
			}
			if !strings.HasPrefix(strings.ToLower(url), "http://") {
				continue
			}
			fetches++
			var fetched []*x509.Certificate
			fetched, fetchErr = fetch(ctx, url)
			known = slices.Concat(fetched, known)
			err = verify()
		}
		if !isUnknownIssuer(err) {
			return err
		}
	}
	if fetchErr != nil {
		return fmt.Errorf("%w, and its issuer's certificate could not be fetched: %w", err, fetchErr)
	}
	return err
}

func isUnknownIssuer(err error) bool {
	_, unknown := errors.AsType[x509.UnknownAuthorityError](err)
	return unknown
}

// issuerOf returns the first candidate with the name of child's issuer, or nil.
func issuerOf(child *x509.Certificate, candidates []*x509.Certificate) *x509.Certificate {
	for _, candidate := range candidates {
		if bytes.Equal(candidate.RawSubject, child.RawIssuer) && !candidate.Equal(child) {
			return candidate
		}
	}
	return nil
}
