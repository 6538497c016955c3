package decode

import (
	"regexp"
	"strings"
)

var (
	// secretName matches the folded last part of a name whose value a person need not see, and a record must not keep.
	secretName = regexp.MustCompile(`passw|passphrase|passcode|secret|token|csrf|xsrf|nonce|sectok|apikey|accesskey|` +
		`privatekey|authorization|credential|sessionid|sessid|signature|cardnumber|securitycode|samlresponse|` +
		`^(pass\d?|pwd|pw|pin|otp|totp|cvv|cvc|csc|ssn|sid|sig|jwt|auth|session|cookie)$`)
	webToken   = regexp.MustCompile(`^(Bearer )?eyJ[\w-]+\.[\w-]+\.[\w-]*$`)
	cardNumber = regexp.MustCompile(`^[3-6]\d{3}([ -]?\d){11,12}$`)
)

// Masked stands for a secret.
const Masked = "********"

// Shown returns a field's value with a secret masked. A card's number keeps its last four digits.
func (f Field) Shown() string {
	switch {
	case f.Value == "" || f.Kind == File:
		return f.Value
	case isCardNumber(f.Value):
		return Masked + f.Value[len(f.Value)-4:]
	case secretName.MatchString(f.Name.Last()), webToken.MatchString(f.Value):
		return Masked
	}
	return f.Value
}

// IsSecret reports whether Shown masks the value.
func (f Field) IsSecret() bool { return f.Shown() != f.Value }

// isCardNumber checks a number's form and its Luhn checksum.
func isCardNumber(text string) bool {
	if !cardNumber.MatchString(text) {
		return false
	}
	digits := strings.NewReplacer(" ", "", "-", "").Replace(text)
	sum := 0
	for i, digit := range digits {
		value := int(digit - '0')
		if (len(digits)-i)%2 == 0 {
			value = value*2/10 + value*2%10
		}
		sum += value
	}
	return sum%10 == 0
}
