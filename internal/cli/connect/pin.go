package connect

import (
	"bytes"
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"os"
)

// pinCertificate trusts exactly the certificate in a local server's file. That
// is stricter than checking a name, and works when the certificate is for a
// public name while the CLI dials a loopback address.
func pinCertificate(path string) (*tls.Config, error) {
	rest, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read the local server's certificate: %w", err)
	}
	var leaf *pem.Block
	for leaf == nil || leaf.Type != "CERTIFICATE" {
		leaf, rest = pem.Decode(rest)
		if leaf == nil {
			return nil, fmt.Errorf("%s holds no PEM certificate", path)
		}
	}
	return &tls.Config{
		MinVersion:         tls.VersionTLS12,
		InsecureSkipVerify: true, // VerifyConnection takes its place
		VerifyConnection: func(state tls.ConnectionState) error {
			if !bytes.Equal(state.PeerCertificates[0].Raw, leaf.Bytes) {
				return fmt.Errorf("its certificate is not the one in %s; restart the server if that was renewed", path)
			}
			return nil
		},
	}, nil
}
