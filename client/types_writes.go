package client

import (
	"encoding/json"
	"errors"
	"time"
)

// The values of [Writes.Default].
const (
	AllowWrites = "allow"
	AskWrites   = "ask"
	DenyWrites  = "deny"
)

// Writes are rules on the requests that change something at a site. Of a profile's, a parent's and a sandbox's own,
// the strictest applies. As a change to a profile, it keeps what it leaves out.
type Writes struct {
	Default string `json:"default,omitempty" enum:"allow,ask,deny" doc:"The verdict for a write that no rule names. Default: deny if there is an allow list, and otherwise allow."`
	// In a change, a nil list keeps the stored list, and an empty one clears it.
	Allow      []WriteRule `json:"allow,omitzero" required:"false" maxItems:"256" doc:"Writes that are sent, unless ask or deny names them."`
	Ask        []WriteRule `json:"ask,omitzero" required:"false" maxItems:"256" doc:"Requests that are held for a person, unless deny names them."`
	Deny       []WriteRule `json:"deny,omitzero" required:"false" maxItems:"256" doc:"Requests that are refused."`
	AskSeconds int         `json:"ask_seconds,omitempty" minimum:"0" maximum:"3600" doc:"How long a request is held before it is refused. Default: 300."`
	None       bool        `json:"none,omitempty" doc:"In a profile's PUT or PATCH: remove all of its rules, so that its writes are neither judged nor recorded."`
}

// WriteRule names some requests. A Max of 0 is no limit: to allow no request, leave the rule out.
type WriteRule struct {
	Method  string         `json:"method,omitempty" maxLength:"32" doc:"Such as POST. In a deny or ask rule, GET names a read that has effects, and * names reads and writes. Default: every write."`
	URL     string         `json:"url,omitempty" maxLength:"2048" doc:"Such as https://shop.example/cart/*, where * stands for any text. A rule needs one, unless it has graphql or is a deny or ask rule with a method or fields."`
	Fields  map[string]any `json:"fields,omitempty" maxProperties:"64" doc:"The value that each named field of the form or JSON body must have, or a list of the values that it may have. Dots name a field inside another, as in order.qty. The name * lists the only other fields that the body may have."`
	GraphQL []string       `json:"graphql,omitzero" required:"false" maxItems:"64"`
	Max     int            `json:"max,omitempty" minimum:"1" maximum:"1000000" doc:"How many requests the rule lets through in one sandbox. Default: no limit."`
}

// UnmarshalJSON accepts one name in place of a list of GraphQL operations.
// It refuses a max of 0, which would otherwise become no limit.
func (r *WriteRule) UnmarshalJSON(data []byte) error {
	var limit struct {
		Max *int `json:"max"`
	}
	if json.Unmarshal(data, &limit) == nil && limit.Max != nil && *limit.Max < 1 {
		return errors.New("a write rule's max must be at least 1; for no limit, leave it out")
	}
	type fields WriteRule
	var withOneName struct {
		fields
		GraphQL *string `json:"graphql"`
	}
	if json.Unmarshal(data, &withOneName) == nil && withOneName.GraphQL != nil {
		*r = WriteRule(withOneName.fields)
		r.GraphQL = []string{*withOneName.GraphQL}
		return nil
	}
	return json.Unmarshal(data, (*fields)(r))
}

// Write is one entry in a sandbox's record of writes. The guest chose its method and URL.
type Write struct {
	Number      int64      `json:"number" doc:"It orders a sandbox's writes, from 1."`
	Time        time.Time  `json:"time"`
	Method      string     `json:"method" doc:"TCP stands for a connection that the gateway cannot read."`
	URL         string     `json:"url" doc:"The URL, with secrets masked."`
	Allowed     bool       `json:"allowed" doc:"Whether the request was released to the site."`
	Reason      string     `json:"reason"`
	Status      int        `json:"status" doc:"The site's HTTP status, or 0 if the request was refused or has had no response."`
	Rule        *WriteRule `json:"rule,omitempty" doc:"The rule that allows writes of this kind. It is absent if no rule could without allowing far more, and the suggestion then leaves the write out."`
	Remedy      string     `json:"remedy,omitempty" doc:"For a write that no rule allows: how its owner can allow it. A page may have chosen the request."`
	DuringCheck bool       `json:"during_check,omitempty" doc:"Cubby's check of the login was running in the sandbox, and probably made the request."`
	Omitted     int64      `json:"omitted,omitempty" doc:"The entry stands for this many refused writes that the record had no room for."`
}

// Approval is a request that the gateway holds until a person decides. The guest chose its URL, fields, files and text.
type Approval struct {
	ID             string         `json:"id"`
	SandboxID      string         `json:"sandbox_id"`
	Profile        string         `json:"profile" doc:"It is empty if the sandbox has no profile."`
	Method         string         `json:"method"`
	URL            string         `json:"url" doc:"The URL, with secrets masked."`
	Fields         map[string]any `json:"fields" doc:"The decoded form or JSON body, with secrets masked. A repeated field has a list of its values."`
	Files          []ApprovalFile `json:"files" doc:"The files in the form."`
	Text           string         `json:"text,omitempty" doc:"The start of a body that has no fields, if it is text."`
	BodyBytes      int            `json:"body_bytes"`
	Warnings       []string       `json:"warnings" doc:"Cubby's notes on what the other fields do not show, such as a body that can be read in two ways."`
	Rule           *WriteRule     `json:"rule,omitempty" doc:"A narrow rule that allows this request again, to pass as remember. It is absent if no rule could allow just this request."`
	AskedByProfile bool           `json:"asked_by_profile,omitempty" doc:"The profile's default holds the request, so the decision can be remembered for the profile."`
	CreatedAt      time.Time      `json:"created_at"`
	ExpiresAt      time.Time      `json:"expires_at" doc:"When the request is refused, if nobody has decided."`
}

// ApprovalFile is a file in a held form.
type ApprovalFile struct {
	Field string `json:"field"`
	Name  string `json:"name"`
	Bytes int    `json:"bytes"`
}

// The values of [Decision.Decision].
const (
	Approve = "approve"
	Deny    = "deny"
)

// RememberForProfile is the [Decision.RememberFor] that adds the rule to the sandbox's profile.
const RememberForProfile = "profile"

// Decision answers an [Approval].
type Decision struct {
	Decision    string     `json:"decision" enum:"approve,deny"`
	Remember    *WriteRule `json:"remember,omitempty" doc:"Give the same answer to later requests that this rule names. It must name this request, with its method, its host and at least the start of its path."`
	RememberFor string     `json:"remember_for,omitempty" enum:"sandbox,profile" doc:"With profile, the rule is added to the profile, which needs a key with no role. Default: sandbox."`
}

// DecidedApproval is a request that has been decided.
type DecidedApproval struct {
	Approval
	Decision string `json:"decision" enum:"approve,deny"`
}
