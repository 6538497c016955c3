package profile

import (
	"context"
	"strings"
	"time"

	"github.com/pquerna/otp"
	"github.com/pquerna/otp/totp"

	"cubby/internal/sys/syncx"
)

const (
	// minCodeLife is the least time for which a code must still be valid when it is typed.
	minCodeLife = 5 * time.Second
	// nextCodePollInterval is how often nextCode looks whether the code has changed.
	nextCodePollInterval = 250 * time.Millisecond
	// minSeedLetters tells a seed from a one-time code that was given by mistake.
	minSeedLetters = 16
)

// totpSeed makes time-based one-time codes.
type totpSeed struct {
	secret  string
	options totp.ValidateOpts
}

// parseSeed takes base32 as sites show it, in groups and in any case, or the URI in their QR code.
func parseSeed(text string) (totpSeed, error) {
	seed := totpSeed{secret: text, options: totp.ValidateOpts{Period: 30, Digits: otp.DigitsSix}}
	if strings.HasPrefix(strings.ToLower(text), "otpauth://") {
		var err error
		seed, err = parseSeedURI(text)
		if err != nil {
			return totpSeed{}, err
		}
	}
	groups := strings.Fields(strings.ReplaceAll(seed.secret, "-", ""))
	seed.secret = strings.TrimRight(strings.Join(groups, ""), "=")
	if _, err := seed.codeAt(time.Now()); err != nil || len(seed.secret) < minSeedLetters {
		return totpSeed{}, invalid("the TOTP seed must be 16 or more letters of base32, " +
			"as a site shows beside its QR code, and not a one-time code")
	}
	return seed, nil
}

func parseSeedURI(uri string) (totpSeed, error) {
	key, err := otp.NewKeyFromURL(uri)
	if err != nil || !isUsualTOTP(key) {
		return totpSeed{}, invalid("the TOTP seed is an otpauth:// URI, " +
			"but not one for time-based codes of 6 to 8 digits")
	}
	// MD5's digest is too short for TOTP, and the library sometimes reads past its end.
	if key.Algorithm() == otp.AlgorithmMD5 {
		return totpSeed{}, invalid("the TOTP seed's algorithm must be SHA1, SHA256 or SHA512")
	}
	options := totp.ValidateOpts{Period: uint(key.Period()), Digits: key.Digits(), Algorithm: key.Algorithm()}
	return totpSeed{secret: key.Secret(), options: options}, nil
}

func isUsualTOTP(key *otp.Key) bool {
	return strings.EqualFold(key.Type(), "totp") &&
		key.Period() >= 10 && key.Period() <= 3600 &&
		key.Digits() >= 6 && key.Digits() <= 8
}

func (s totpSeed) codeAt(at time.Time) (string, error) {
	return totp.GenerateCodeCustom(s.secret, at, s.options)
}

// nextCode returns a code that is not about to expire, and that is not the last code, because a site takes each code
// only once. It waits for such a code if need be.
func (s totpSeed) nextCode(ctx context.Context, last string) (string, error) {
	for {
		code, err := s.codeAt(time.Now())
		if err != nil {
			return "", err
		}
		soon, err := s.codeAt(time.Now().Add(minCodeLife))
		if err != nil {
			return "", err
		}
		if code == soon && code != last {
			return code, nil
		}
		if err := syncx.Sleep(ctx, nextCodePollInterval); err != nil {
			return "", err
		}
	}
}
