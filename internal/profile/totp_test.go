package profile

import (
	"strings"
	"testing"
	"time"

	"cubby/internal/core"
)

func FuzzParseSeed(f *testing.F) {
	const secret = "GEZDGNBVGY3TQOJQ"
	for _, seed := range []string{
		"gezd gnbv-gy3t qojq==", "otpauth://totp/a?digits=8&period=60&algorithm=SHA512&secret=" + secret,
		"otpauth://totp/a?algorithm=MD5&secret=" + secret, "234567" + strings.Repeat("\t", 10), "287082",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		s, err := parseSeed(text)
		if err != nil {
			if core.CodeOf(err) != core.CodeInvalid || strings.Contains(err.Error(), secret) {
				t.Error(err)
			}
			return
		}
		if letters := strings.Join(strings.Fields(s.secret), ""); len(letters) < 16 {
			t.Errorf("%q is taken for a seed", letters)
		}
		// Each time picks another part of the digest.
		for step := range int64(32) {
			code, err := s.codeAt(time.Unix(step*3600, 0))
			if err != nil || len(code) < 6 || len(code) > 8 || strings.Trim(code, "0123456789") != "" {
				t.Fatalf("got %q, %v", code, err)
			}
		}
	})
}
