package server

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"math/big"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func newRoot(serial int64) (der []byte, text, privateKey string) {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	template := &x509.Certificate{SerialNumber: big.NewInt(serial), IsCA: true, BasicConstraintsValid: true}
	der = must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))
	return der, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})),
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))}))
}

func rootsIn(t *testing.T, contents ...string) ([]string, error) {
	t.Helper()
	var paths []string
	for _, content := range contents {
		path := filepath.Join(t.TempDir(), "ca.pem")
		check(t, os.WriteFile(path, []byte(content), 0o600))
		paths = append(paths, path)
	}
	return loadRoots("--trust-ca", paths)
}

func TestEveryWayOfSavingARootGivesTheSameOne(t *testing.T) {
	der, text, key := newRoot(1)
	for name, content := range map[string]string{
		"PEM":          text,
		"DER":          string(der),
		"BOM":          "\ufeff" + text,
		"CRLF":         strings.ReplaceAll(text, "\n", "\r\n"),
		"UTF-16 LE":    must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)),
		"UTF-16 BE":    must(unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(text)),
		"indented":     "ca: |\n  " + strings.ReplaceAll(text, "\n", "\n  "),
		"one line":     strings.ReplaceAll(text, "\n", " "),
		"with its key": key + text + key,
		"twice":        text + text,
	} {
		if roots, err := rootsIn(t, content); err != nil || !slices.Equal(roots, []string{text}) {
			t.Errorf("%s: %q, %v", name, roots, err)
		}
	}
	_, other, _ := newRoot(2)
	if one, two := must(rootsIn(t, text, other)), must(rootsIn(t, other+text)); len(one) != 2 || !slices.Equal(one, two) {
		t.Error("the order of the roots matters")
	}
}

func TestNoRootIsSilentlySkipped(t *testing.T) {
	_, text, key := newRoot(1)
	for want, content := range map[string]string{
		"no certificate":           key,
		"no END line":              text + text[:100],
		"no BEGIN line":            text[1:] + text,
		"certificate 2 is damaged": text + text[:40] + text[44:],
		"over 4 MiB":               text + strings.Repeat(" ", maxRootFileBytes),
	} {
		if _, err := rootsIn(t, content); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "ca.pem") {
			t.Errorf("%s: %v", want, err)
		}
	}
}

func FuzzParseCertificates(f *testing.F) {
	der, text, key := newRoot(1)
	f.Add(der)
	f.Add([]byte("\ufeff" + key + text))
	f.Fuzz(func(t *testing.T, data []byte) {
		certificates, err := parseCertificates(data)
		if (err == nil) == (len(certificates) == 0) {
			t.Fatalf("got %d certificates, and %v", len(certificates), err)
		}
		for _, certificate := range certificates {
			_, err := x509.ParseCertificate(certificate.Raw)
			check(t, err)
		}
	})
}
