package core

import (
	"regexp"
	"slices"
	"time"
)

// Proxy is an upstream proxy for a sandbox's connections. The zero value means no proxy.
type Proxy struct {
	// Server is a URL with no user name.
	Server      string `json:"server,omitempty"`
	SealedLogin []byte `json:"sealed_login,omitempty"`
}

// Egress is the gateway's verdict on one DNS lookup, one connection, or something inside a connection.
type Egress struct {
	// Number orders a sandbox's verdicts.
	Number int64     `json:"Number"`
	Time   time.Time `json:"Time"`
	// Host is a name, or an address if the guest used none.
	Host string `json:"Host"`
	// Port is 0 for a lookup or a ping.
	Port int `json:"Port"`
	// Allowed is the verdict. What was allowed may still have failed: Reason says so.
	Allowed bool   `json:"Allowed"`
	Reason  string `json:"Reason"`
	// BytesIn went to the guest and BytesOut came from it. They grow while the connection is open.
	BytesIn  int64 `json:"BytesIn"`
	BytesOut int64 `json:"BytesOut"`
}

// Secret is a value that the gateway puts into a sandbox's requests to some hosts.
type Secret struct {
	Tenant, Name string
	Hosts        []string
	// Headers are the only headers that may carry the secret. If it is empty, the usual credential headers may,
	// or with AnyHeader, all headers.
	Headers   []string
	AnyHeader bool
	// Login lets a login sandbox have the value itself.
	Login       bool
	SealedValue []byte
	// SealedEarlier has the secret's values from before its latest rotations.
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

// ValidateSecretName checks a secret's name. Its error omits the name, which may be the value given by mistake.
func ValidateSecretName(name string) error {
	if !secretNamePattern.MatchString(name) {
		return Errorf(CodeInvalid, "a secret's name becomes a variable, so it must be 1 to 64 letters, "+
			"digits or underscores, and not start with a digit, as in SHOP_TOKEN")
	}
	return nil
}

// CleanSecretNames checks the names of a sandbox's secrets against its variables.
// It returns the names sorted, without duplicates.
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
