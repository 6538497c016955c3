// Package authority is the installation's certificate authority, with which the
// gateway answers for the hosts that have secrets. Only guests trust it.
//
// It follows from a seed alone and is never stored, so it lasts exactly as long
// as the snapshots that trust it: as long as the data key.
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

// Authority is safe for concurrent use.
type Authority struct {
	root         *x509.Certificate
	key, leafKey *ecdsa.PrivateKey
}

// New returns the authority of a secret seed. Guests in snapshots trust its key and its name: neither can ever change.
func New(seed []byte) (*Authority, error) {
	a := &Authority{}
	// One digest in four thousand million is no valid key.
	for scalar := sha256.Sum256(seed); a.key == nil; scalar = sha256.Sum256(scalar[:]) {
		a.key, _ = ecdsa.ParseRawPrivateKey(elliptic.P256(), scalar[:])
	}
	public, err := a.key.PublicKey.Bytes()
	if err != nil {
		return nil, err
	}
	id := sha256.Sum256(public)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: fmt.Sprintf("Cubby gateway %.6x", id)}, SubjectKeyId: id[:20],
		NotBefore: time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC), NotAfter: time.Date(2125, 1, 1, 0, 0, 0, 0, time.UTC),
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
	}
	// With no randomness the signature is that of RFC 6979, so a restart needs no new bake.
	der, err := x509.CreateCertificate(nil, template, template, a.key.Public(), a.key)
	if err != nil {
		return nil, err
	}
	if a.root, err = x509.ParseCertificate(der); err != nil {
		return nil, err
	}
	a.leafKey, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	return a, err
}

// PEM returns the certificate that guests must trust.
func (a *Authority) PEM() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: a.root.Raw}))
}

// Issue returns a certificate for one name or address. That costs less than the handshake that it is for.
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
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: a.leafKey}, err
}
