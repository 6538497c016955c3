package core

import (
	"regexp"
	"slices"
	"time"
)

// Proxy is what a sandbox's connections go through. The zero Proxy is none.
type Proxy struct {
	// Server is a URL with no user name.
	Server      string `json:"server,omitempty"`
	SealedLogin []byte `json:"sealed_login,omitempty"`
}

// Egress is the gateway's verdict on one lookup or connection, or on something in it.
type Egress struct {
	// Number orders a sandbox's verdicts.
	Number int64
	Time   time.Time
	// Host is a name, or an address if the guest used none.
	Host string
	// Port is 0 for a lookup or a ping.
	Port int
	// Allowed is the verdict. What was allowed may still have failed: Reason says so.
	Allowed bool
	Reason  string
	// BytesIn went to the guest and BytesOut came from it. They grow while the connection is open.
	BytesIn, BytesOut int64
}

// Secret is a value that the gateway puts into a sandbox's requests to some hosts.
type Secret struct {
	Tenant, Name string
	Hosts        []string
	// Headers are the only ones that may carry it. With none, those that carry credentials may, or with AnyHeader, all.
	Headers   []string
	AnyHeader bool
	// Login lets a login sandbox have the value itself.
	Login       bool
	SealedValue []byte
	// SealedEarlier has the values that it had before its latest rotations.
	SealedEarlier        []byte
	CreatedAt, UpdatedAt time.Time
}

// The limits on secrets.
const (
	MaxSecretBytes       = 16 << 10
	MaxSecretsPerSandbox = 64
	MaxSecretsPerTenant  = 10000
)

var secretNamePattern = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]{0,63}$`)

// ValidateSecretName leaves the name out of its error: it may be the value, given by mistake.
func ValidateSecretName(name string) error {
	if !secretNamePattern.MatchString(name) {
		return Errorf(CodeInvalid, "a secret's name becomes a variable, so it must be 1 to 64 letters, digits or underscores, and not start with a digit, as in SHOP_TOKEN")
	}
	return nil
}

// CleanSecretNames checks the secrets that a sandbox asks for beside its variables, and returns each once, in order.
func CleanSecretNames(names []string, env map[string]string) ([]string, error) {
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	if len(names) > MaxSecretsPerSandbox {
		return nil, Errorf(CodeTooLarge, "a sandbox takes at most %d secrets", MaxSecretsPerSandbox)
	}
	for _, name := range names {
		if err := ValidateSecretName(name); err != nil {
			return nil, err
		}
		if _, clash := env[name]; clash {
			return nil, Errorf(CodeInvalid, "%s is both a secret and a variable in env; drop one", name)
		}
	}
	return names, nil
}
