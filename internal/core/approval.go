package core

import "time"

// Approval is a write that the gateway holds until a person decides. It lives only in the memory of its sandbox's
// host, so a restart denies it. Its texts are the guest's, with secrets masked.
type Approval struct {
	ID        string `json:"ID"`
	Tenant    string `json:"Tenant"`
	SandboxID string `json:"SandboxID"`
	Profile   string `json:"Profile"`
	ShownRequest
	// Rule is the narrowest rule that allows the request again. It is zero if no rule could.
	Rule WriteRule `json:"Rule"`
	// AskedByProfile is set if the profile's default holds the request, so that a rule in the profile would spare
	// later tasks the question.
	AskedByProfile bool      `json:"AskedByProfile"`
	CreatedAt      time.Time `json:"CreatedAt"`
	ExpiresAt      time.Time `json:"ExpiresAt"`
}

// ShownRequest is a request as a person is shown it.
type ShownRequest struct {
	Method string `json:"Method"`
	URL    string `json:"URL"`
	// Fields is the decoded form or JSON body. A form's repeated field has a list.
	Fields map[string]any `json:"Fields"`
	Files  []ShownFile    `json:"Files"`
	// Text is the start of a body that has no fields, if that is text.
	Text      string `json:"Text"`
	BodyBytes int    `json:"BodyBytes"`
	// Warnings are Cubby's own words on what the rest does not show.
	Warnings []string `json:"Warnings"`
}

// ShownFile is a file in a form.
type ShownFile struct {
	Field string `json:"Field"`
	Name  string `json:"Name"`
	Bytes int    `json:"Bytes"`
}

// ApprovalOutcome is how a wait for a person has ended. Clients see it, so a name never changes.
type ApprovalOutcome string

// The outcomes. Only Approved sends the request.
const (
	Approved  ApprovalOutcome = "approved"
	Denied    ApprovalOutcome = "denied"
	Expired   ApprovalOutcome = "expired"
	Abandoned ApprovalOutcome = "abandoned"
)
