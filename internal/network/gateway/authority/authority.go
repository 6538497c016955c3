// Package authority is the installation's certificate authority, with which the
// gateway answers for the hosts that have secrets. Only guests trust it.
//
// The authority is derived from a seed and is never stored. So it lasts exactly as long as the data key,
// and so do the snapshots that trust it.
package authority

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"math/big"
	"net"
	"time"
)

// leafMargin is how far a guest's clock may be out, either way.
const leafMargin = 48 * time.Hour

// Authority issues the certificates that the gateway shows to guests. It is safe for concurrent use.
type Authority struct {
	root         *x509.Certificate
	key, leafKey *ecdsa.PrivateKey
}

// New derives an authority from a secret seed. Guests in snapshots trust its key and its name, so neither may change.
func New(seed []byte) (*Authority, error) {
	key := deriveKey(seed)
	public, err := key.PublicKey.Bytes()
	if err != nil {
		return nil, fmt.Errorf("encode the authority's public key: %w", err)
	}
	id := sha256.Sum256(public)
	template := &x509.Certificate{
		SerialNumber:          big.NewInt(1),
		Subject:               pkix.Name{CommonName: fmt.Sprintf("Cubby gateway %.6x", id)},
		SubjectKeyId:          id[:20],
		NotBefore:             time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC),
		NotAfter:              time.Date(2125, 1, 1, 0, 0, 0, 0, time.UTC),
		IsCA:                  true,
		BasicConstraintsValid: true,
		MaxPathLenZero:        true,
		KeyUsage:              x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
	}
	// With no source of randomness the signature is deterministic (RFC 6979), so a restart needs no new bake.
	der, err := x509.CreateCertificate(nil, template, template, key.Public(), key)
	if err != nil {
		return nil, fmt.Errorf("sign the authority's certificate: %w", err)
	}
	root, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, fmt.Errorf("parse the authority's certificate: %w", err)
	}
	leafKey, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, fmt.Errorf("generate the key for sites' certificates: %w", err)
	}
	return &Authority{root: root, key: key, leafKey: leafKey}, nil
}

// deriveKey hashes the seed until the digest is a valid key. One digest in four billion is not.
func deriveKey(seed []byte) *ecdsa.PrivateKey {
	for scalar := sha256.Sum256(seed); ; scalar = sha256.Sum256(scalar[:]) {
		if key, err := ecdsa.ParseRawPrivateKey(elliptic.P256(), scalar[:]); err == nil {
			return key
		}
	}
}

// PEM returns the certificate that guests must trust.
func (a *Authority) PEM() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: a.root.Raw}))
}

// Issue returns a certificate for one name or address. It needs no cache: issuing costs less than a handshake.
func (a *Authority) Issue(host string) (*tls.Certificate, error) {
	template := &x509.Certificate{
		Subject: pkix.Name{Organization: []string{"Cubby gateway"}}, BasicConstraintsValid: true,
		NotBefore: time.Now().Add(-leafMargin), NotAfter: time.Now().Add(leafMargin),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	if ip := net.ParseIP(host); ip != nil {
		template.IPAddresses = []net.IP{ip}
	} else {
		template.DNSNames = []string{host}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, a.root, a.leafKey.Public(), a.key)
	if err != nil {
		return nil, fmt.Errorf("sign a site's certificate: %w", err)
	}
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: a.leafKey}, nil
}
