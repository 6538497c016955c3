package decode

import (
	"regexp"
	"strings"
)

var (
	// secretName matches the folded last part of a name whose value a person need not see, and a record must not keep.
	secretName = regexp.MustCompile(`passw|passphrase|passcode|secret|token|csrf|xsrf|nonce|sectok|apikey|accesskey|` +
		`privatekey|authorization|credential|sessionid|sessid|sesskey|signature|cardnumber|securitycode|samlresponse|` +
		`^(old|new|user|cur|current|conf|confirm)?(pass|pwd|pw)\d?$|` +
		`^(pin|otp|totp|cvv|cvc|csc|ssn|sid|sig|jwt|auth|session|cookie)$`)
	webToken   = regexp.MustCompile(`^(Bearer )?eyJ[\w-]+\.[\w-]+\.[\w-]*$`)
	cardNumber = regexp.MustCompile(`^[3-6]\d{3}([ -]?\d){11,12}$`)
	// namedValue matches a name and its value inside a text: as in a query, or quoted as in JSON and GraphQL.
	// A value with no quotes ends at any character that a token lacks, so that a mask cannot swallow what follows.
	namedValue = regexp.MustCompile(`([\w%.\[\]-]{1,80})(?:(=)([\w.%+/=~!$*@-]+)|("?\s{0,8}:\s{0,8}")((?:[^"\\]|\\.)+))`)
)

// Masked stands for a secret.
const Masked = "********"

// minKeyBytes is the length from which a URL's key or code is taken for a credential, and not for a name.
const minKeyBytes = 16

// IsSecret reports whether the field's whole value is a secret.
func (f Field) IsSecret() bool {
	if f.Value == "" || f.Kind == File {
		return false
	}
	// Symfony's forms have plainPassword[first].
	hasSecretName := strings.Contains(f.Name.Key, "passw") || secretName.MatchString(f.Name.Last())
	return hasSecretName || webToken.MatchString(f.Value) || isCardNumber(f.Value)
}

// Shown returns a field's value with its secrets masked. A card's number keeps its last four digits.
func (f Field) Shown() string {
	if !f.IsSecret() {
		return MaskPairs(f.Value)
	}
	if isCardNumber(f.Value) {
		return Masked + f.Value[len(f.Value)-4:]
	}
	return Masked
}

// ShownInURL is Shown for a parameter of a URL, where APIs have their keys, and OAuth has its codes.
func (f Field) ShownInURL() string {
	if f.isKeyInURL() {
		return Masked
	}
	return f.Shown()
}

func (f Field) isKeyInURL() bool {
	return (f.Name.Key == "key" || f.Name.Key == "code") && len(f.Value) >= minKeyBytes
}

// MaskPairs masks the values that have a secret's name, in a text that is not taken apart.
func MaskPairs(text string) string {
	if !strings.ContainsAny(text, `="`) {
		return text
	}
	return namedValue.ReplaceAllStringFunc(text, func(pair string) string {
		parts := namedValue.FindStringSubmatch(pair)
		name, separator, value := parts[1], parts[2]+parts[4], parts[3]+parts[5]
		field := Field{Name: NameOf(Unescape(name)), Value: value}
		if field.IsSecret() || (separator == "=" && field.isKeyInURL()) {
			return name + separator + Masked
		}
		return pair
	})
}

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
