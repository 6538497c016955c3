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

// certificatePattern is more lenient than encoding/pem, which silently skips an indented or badly pasted block.
var certificatePattern = regexp.MustCompile(`(?s)-----BEGIN CERTIFICATE-----(.*?)-----END CERTIFICATE-----`)

// loadRoots returns the certificates in the files, each as one PEM block. They are sorted, so that giving the same
// certificates in another order does not make templates bake again. Errors name the setting.
func loadRoots(setting string, paths []string) ([]string, error) {
	var roots []string
	for _, path := range paths {
		certificates, err := readCertificates(path)
		if err != nil {
			return nil, fmt.Errorf("%s %s: %w", setting, path, err)
		}
		for _, certificate := range certificates {
			block := &pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw}
			roots = append(roots, string(pem.EncodeToMemory(block)))
		}
	}
	slices.Sort(roots)
	roots = slices.Compact(roots)
	if len(roots) > maxRoots {
		return nil, fmt.Errorf("%s names %d certificates, and the limit is %d", setting, len(roots), maxRoots)
	}
	return roots, nil
}

// poolWith returns a pool of the system's roots and the given roots.
func poolWith(roots []string) *x509.CertPool {
	pool, err := x509.SystemCertPool()
	if err != nil {
		pool = x509.NewCertPool() // each connection to a site then fails with its own error
	}
	for _, root := range roots {
		pool.AppendCertsFromPEM([]byte(root))
	}
	return pool
}

// readCertificates reads a file of certificates. Its errors leave out the path, which the caller adds.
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

// parseCertificates accepts PEM, and also the DER and the UTF-16 PEM that Windows writes. It ignores a private key in
// the data, so the key never reaches a guest.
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
		certificates[i], err = parseBase64Certificate(block[1])
		if err != nil {
			return nil, fmt.Errorf("certificate %d is damaged: %w", i+1, err)
		}
	}
	return certificates, nil
}

// parseBase64Certificate parses the body of a PEM block, and ignores any white space in it.
func parseBase64Certificate(body []byte) (*x509.Certificate, error) {
	compact := bytes.Join(bytes.Fields(body), nil)
	der, err := base64.StdEncoding.DecodeString(string(compact))
	if err != nil {
		return nil, err
	}
	return x509.ParseCertificate(der)
}
