package web

import (
	"crypto/tls"
	"encoding/base64"
	"net/http"
	"strings"
	"testing"

	"cubby/internal/network/gateway/mask"
)

const standIn = "stand-in"

// echo returns a header's value as a site gets it, and as the guest does if the site repeats it.
func echo(line, value string, secure bool) (sent, repeated string, err error) {
	s := &session{Site: Site{Secrets: func() []Secret { return []Secret{{StandIn: standIn, Value: value}} }, Note: func(bool, string) {}}}
	if secure {
		s.tls = &tls.Config{}
	}
	header := http.Header{"Authorization": {line}}
	hidden, err := s.addSecrets(header)
	// HTTP drops the spaces around a value.
	sent = strings.Trim(header.Get("Authorization"), " \t")
	return sent, mask.New(hidden...).Text(sent), err
}

func TestAValueIsMaskedWithoutTheSpacesThatHTTPDrops(t *testing.T) {
	for _, padded := range []string{value + " ", " " + value, "  " + value + "  "} {
		if sent, repeated, err := echo(standIn, padded, true); err != nil || sent != value || strings.Trim(repeated, "*") != "" {
			t.Errorf("%q: the site got %q and the guest %q: %v", padded, sent, repeated, err)
		}
	}
}

func FuzzAddSecrets(f *testing.F) {
	f.Add("Bearer "+standIn, uint8(0), uint8(0))
	f.Add("bASIC "+base64.StdEncoding.EncodeToString([]byte("u:"+standIn)), uint8(1), uint8(0))
	f.Add("Basic "+standIn+standIn, uint8(0), uint8(2))
	f.Fuzz(func(t *testing.T, line string, before, after uint8) {
		if text, _ := unwrap(line); strings.Contains(line+text, value) {
			t.Skip("the guest has it already")
		}
		padded := strings.Repeat(" ", int(before%3)) + value + strings.Repeat(" ", int(after%3))
		if sent, _, _ := echo(line, padded, false); sent != strings.Trim(line, " \t") {
			t.Errorf("without TLS, the site got %q", sent)
		}
		sent, repeated, err := echo(line, padded, true)
		if err != nil {
			return
		}
		inSent, _ := unwrap(sent)
		inRepeated, _ := unwrap(repeated)
		if strings.Contains(inSent, standIn) || strings.Contains(inRepeated, value) {
			t.Errorf("the site got %q, and the guest %q", sent, repeated)
		}
	})
}
