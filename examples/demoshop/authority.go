package demoshop

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"
)

const (
	// keyFile holds the key and the certificate together, so that neither is ever stored without the other.
	keyFile         = "ca-key.pem"
	certificateFile = "ca.pem"

	// backdate is short, so that a guest whose clock stopped at its snapshot fails to connect.
	backdate      = time.Hour
	leafLife      = 7 * 24 * time.Hour
	authorityLife = 20 * 365 * 24 * time.Hour
)

// authority signs certificates for names under .example, and can sign for no others.
type authority struct {
	root tls.Certificate
	path string // of the certificate; "" in memory

	mu     sync.Mutex
	leaves map[string]*tls.Certificate
}

// CAPEM returns the certificate that clients must trust.
func (s *Shop) CAPEM() []byte { return certificatePEM(s.authority.root) }

// CAPath returns the absolute path of a file that holds CAPEM, or "" without a StateDir.
func (s *Shop) CAPath() string { return s.authority.path }

func certificatePEM(pair tls.Certificate) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Leaf.Raw})
}

func loadAuthority(dir string) (*authority, error) {
	// The subject is unique, so that two shops' roots can share a trust store.
	fresh, err := issue(&x509.Certificate{
		Subject: pkix.Name{CommonName: "Cubby demo shop " + rand.Text()[:8]},
		IsCA:    true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
		PermittedDNSDomains: []string{"example"}, PermittedDNSDomainsCritical: true,
		ExcludedIPRanges: []*net.IPNet{
			{IP: net.IPv4zero.To4(), Mask: net.CIDRMask(0, 32)},
			{IP: net.IPv6zero, Mask: net.CIDRMask(0, 128)},
		},
	}, authorityLife, nil)
	if err != nil {
		return nil, err
	}
	a := &authority{root: *fresh, leaves: map[string]*tls.Certificate{}}
	if dir == "" {
		return a, nil
	}
	return a, a.saveOrLoad(dir)
}

// saveOrLoad saves the root in dir. If dir has a root already, it loads that root instead.
func (a *authority) saveOrLoad(dir string) error {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	key, err := x509.MarshalPKCS8PrivateKey(a.root.PrivateKey)
	if err != nil {
		return err
	}
	both := append(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), certificatePEM(a.root)...)
	keyPath := filepath.Join(dir, keyFile)
	// Linking never replaces, so shops that start together agree on one root.
	if err := writeAtomically(keyPath, both, 0o600, os.Link); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	a.root, err = tls.LoadX509KeyPair(keyPath, keyPath)
	if err != nil {
		return fmt.Errorf("read %s (delete it to get a new one): %w", keyPath, err)
	}
	a.path = filepath.Join(dir, certificateFile)
	return writeAtomically(a.path, certificatePEM(a.root), 0o644, os.Rename)
}

// writeAtomically writes data beside path, and then has place give the file its name in one step.
func writeAtomically(path string, data []byte, mode fs.FileMode, place func(from, to string) error) error {
	draft := path + "." + rand.Text()
	defer func() { _ = os.Remove(draft) }() // already gone after a rename
	if err := os.WriteFile(draft, data, mode); err != nil {
		return err
	}
	return place(draft, path)
}

func (a *authority) leaf(name string) (*tls.Certificate, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if known := a.leaves[name]; known != nil && time.Until(known.Leaf.NotAfter) > leafLife/2 {
		return known, nil
	}
	issued, err := issue(&x509.Certificate{
		Subject: pkix.Name{Organization: []string{"Cubby demo shop"}}, DNSNames: []string{name},
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}, leafLife, &a.root)
	if err != nil {
		return nil, err
	}
	a.leaves[name] = issued
	return issued, nil
}

// issue makes a key and its certificate, which is self-signed if signer is nil.
func issue(template *x509.Certificate, life time.Duration, signer *tls.Certificate) (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	public, err := key.PublicKey.Bytes()
	if err != nil {
		return nil, err
	}
	keyID := sha256.Sum256(public)
	template.SubjectKeyId = keyID[:20]
	template.BasicConstraintsValid = true
	template.NotBefore = time.Now().Add(-backdate)
	template.NotAfter = time.Now().Add(life)
	parent, parentKey := template, crypto.PrivateKey(key)
	if signer != nil {
		parent, parentKey = signer.Leaf, signer.PrivateKey
	}
	der, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), parentKey)
	if err != nil {
		return nil, err
	}
	parsed, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, fmt.Errorf("parse a new certificate: %w", err)
	}
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: parsed}, nil
}
