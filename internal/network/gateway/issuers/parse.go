package issuers

import (
	"crypto/rsa"
	"crypto/x509"
	"encoding/asn1"
	"encoding/pem"
	"errors"
	"slices"
)

const (
	maxCertificates = 8
	// maxRSABits is the bound of crypto/tls. A larger key is slow to check a signature with.
	maxRSABits = 8192
)

var errNoCertificate = errors.New("the answer is not a certificate")

// bundle is the start of a PKCS #7 SignedData, the form of a .p7c file (RFC 5652).
type bundle struct {
	Type   asn1.ObjectIdentifier
	Signed struct {
		Version          int
		Digests, Content asn1.RawValue
		Certificates     asn1.RawValue `asn1:"tag:0"`
	} `asn1:"explicit,tag:0"`
}

// parse reads one certificate or a PKCS #7 bundle, in DER or PEM.
func parse(data []byte) ([]*x509.Certificate, error) {
	if block, _ := pem.Decode(data); block != nil {
		data = block.Bytes
	}
	var bundled bundle
	_, err := asn1.Unmarshal(data, &bundled)
	if err == nil {
		data = bundled.Signed.Certificates.Bytes
	}
	certificates, err := x509.ParseCertificates(data)
	certificates = slices.DeleteFunc(certificates, hasHugeKey)
	if err != nil || len(certificates) == 0 {
		return nil, errNoCertificate
	}
	return certificates[:min(len(certificates), maxCertificates)], nil
}

func hasHugeKey(certificate *x509.Certificate) bool {
	key, isRSA := certificate.PublicKey.(*rsa.PublicKey)
	return isRSA && key.N.BitLen() > maxRSABits
}
