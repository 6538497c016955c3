package server

import (
	"bytes"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxRootFileBytes = 4 << 20
	maxRoots         = 512
)

// certificatePattern is laxer than encoding/pem, which passes over an indented or pasted block in silence.
var certificatePattern = regexp.MustCompile(`(?s)-----BEGIN CERTIFICATE-----(.*?)-----END CERTIFICATE-----`)

// loadRoots returns the certificates in the files, one PEM block each. They are
// sorted, so that the same set in another order needs no new bake.
func loadRoots(setting string, paths []string) ([]string, error) {
	var roots []string
	for _, path := range paths {
		certificates, err := readCertificates(path)
		if err != nil {
			return nil, fmt.Errorf("%s %s: %w", setting, path, err)
		}
		for _, certificate := range certificates {
			roots = append(roots, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw})))
		}
	}
	slices.Sort(roots)
	if roots = slices.Compact(roots); len(roots) > maxRoots {
		return nil, fmt.Errorf("%s names %d certificates, and the limit is %d", setting, len(roots), maxRoots)
	}
	return roots, nil
}

// poolWith returns the host's roots with more.
func poolWith(roots []string) *x509.CertPool {
	pool, err := x509.SystemCertPool()
	if err != nil {
		pool = x509.NewCertPool() // sites are then refused, each with its reason
	}
	for _, root := range roots {
		pool.AppendCertsFromPEM([]byte(root))
	}
	return pool
}

func readCertificates(path string) ([]*x509.Certificate, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxRootFileBytes+1))
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	if len(data) > maxRootFileBytes {
		return nil, fmt.Errorf("it is over %d MiB", maxRootFileBytes>>20)
	}
	return parseCertificates(data)
}

// parseCertificates takes PEM, and the DER and UTF-16 that Windows writes. A
// private key in the file is left there, and never reaches a guest.
func parseCertificates(data []byte) ([]*x509.Certificate, error) {
	if certificates, err := x509.ParseCertificates(data); err == nil && len(certificates) > 0 {
		return certificates, nil
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	blocks := certificatePattern.FindAllSubmatch(text, -1)
	if len(blocks) != bytes.Count(text, []byte("-----BEGIN CERTIFICATE-----")) {
		return nil, errors.New("a certificate in it has no END line; the file may have been cut short")
	}
	if len(blocks) != bytes.Count(text, []byte("-----END CERTIFICATE-----")) {
		return nil, errors.New("a certificate in it has no BEGIN line; it may have been pasted in part")
	}
	if len(blocks) == 0 {
		return nil, errors.New("it holds no certificate, in PEM or DER")
	}
	certificates := make([]*x509.Certificate, len(blocks))
	for i, block := range blocks {
		der, err := base64.StdEncoding.DecodeString(string(bytes.Join(bytes.Fields(block[1]), nil)))
		if err == nil {
			certificates[i], err = x509.ParseCertificate(der)
		}
		if err != nil {
			return nil, fmt.Errorf("certificate %d is damaged: %w", i+1, err)
		}
	}
	return certificates, nil
}
