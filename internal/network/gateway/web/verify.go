package web

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"

	"cubby/internal/network/gateway/issuers"
)

// verify checks the site's certificate as crypto/tls would.
// Like Chromium, it also fetches the intermediates that are missing.
func (s *session) verify(ctx context.Context, state tls.ConnectionState) error {
	options := x509.VerifyOptions{DNSName: s.Host, Roots: s.roots}
	err := issuers.Verify(ctx, state.PeerCertificates, options, s.FetchIssuers)
	if err == nil {
		return nil
	}
	reason := fmt.Sprintf("the site's certificate is not trusted (%.400s)", err)
	if _, unknown := errors.AsType[x509.UnknownAuthorityError](err); unknown {
		reason += "; the server's operator can add its root or its intermediate with --trust-ca"
	}
	return failure(reason)
}
