package core

import (
	"crypto/rand"
	"slices"
	"time"
)

// Role limits what an API key may do. A key with no role may do all that its tenant may.
type Role string

// The roles.
const (
	// AgentRole may fork the profiles that the key names, and drive the sandboxes that it has created.
	AgentRole Role = "agent"
	// ApproverRole may see and decide the requests that are held for a person.
	ApproverRole Role = "approver"
)

// Key is an API key's record. The key itself is never stored.
type Key struct {
	ID     string `json:"ID"`
	Tenant string `json:"Tenant"`
	Label  string `json:"Label"`
	Admin  bool   `json:"Admin"`
	Role   Role   `json:"Role"`
	// Profiles are the names of the profiles that a key with a role is for.
	Profiles  []string  `json:"Profiles"`
	CreatedAt time.Time `json:"CreatedAt"`
}

// Validate refuses a key whose fields contradict each other.
func (k Key) Validate() error {
	if k.Admin && k.Role != "" {
		return Errorf(CodeInvalid, "a key with a role cannot be an admin key; drop one")
	}
	if k.Role == "" && len(k.Profiles) > 0 {
		return Errorf(CodeInvalid, "profiles limits only a key with a role; add the role agent or approver")
	}
	if k.Role == ApproverRole && k.Profiles != nil && len(k.Profiles) == 0 {
		return Errorf(CodeInvalid, "profiles is empty; name a profile, or leave it out for all profiles")
	}
	for _, name := range k.Profiles {
		if err := ValidateName("profile", name); err != nil {
			return err
		}
	}
	return ValidateName("tenant", k.Tenant)
}

// IsFor reports whether the key's role extends to a profile. An approver's key that names no profile is for all of
// them, and also for the sandboxes that have none.
func (k Key) IsFor(profile string) bool {
	isForAll := k.Role == "" || (k.Role == ApproverRole && len(k.Profiles) == 0)
	return isForAll || slices.Contains(k.Profiles, profile)
}

// NewSecret returns a new API key. The prefix lets secret scanners find a leaked one.
func NewSecret() string { return "cubby_" + rand.Text() + rand.Text() }
