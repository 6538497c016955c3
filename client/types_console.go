package client

import "time"

// LiveLinkRequest describes a link to a sandbox's live view.
type LiveLinkRequest struct {
	ViewOnly       bool `json:"view_only,omitempty" doc:"Its holder can watch, and not take over."`
	ExpiresSeconds int  `json:"expires_seconds,omitempty" minimum:"0" maximum:"604800" doc:"Default: 3600."`
}

// LiveLink leads a person to a sandbox's live view.
type LiveLink struct {
	LiveURL   string    `json:"live_url" doc:"It carries a token that is good for this sandbox alone."`
	ExpiresAt time.Time `json:"expires_at"`
}

// ConsoleLink signs one browser in to the console.
type ConsoleLink struct {
	SignInURL string    `json:"sign_in_url" doc:"It works once."`
	ExpiresAt time.Time `json:"expires_at"`
}

// InteractiveLoginRequest begins a login by hand.
type InteractiveLoginRequest struct {
	URL            string `json:"url,omitempty" maxLength:"4096" doc:"The page to begin at. Default: the profile's form, or else its start page."`
	TimeoutSeconds int    `json:"timeout_seconds,omitempty" minimum:"0" maximum:"3600" doc:"How long the person has. Default: 900."`
	Passkey        bool   `json:"passkey,omitempty" doc:"The person means to enrol a passkey, so the login does not end by itself before they have."`
}

// InteractiveLogin is a login by hand.
type InteractiveLogin struct {
	ID         string    `json:"id"`
	Profile    string    `json:"profile"`
	Status     string    `json:"status" enum:"waiting,checking,done,failed" doc:"The last two are final."`
	Message    string    `json:"message,omitempty" doc:"Why it has failed, or why its latest check has."`
	LiveURL    string    `json:"live_url" doc:"The page on which the person logs in. It carries a token that is good for this login alone."`
	Generation int       `json:"generation,omitempty" doc:"The one that it has made."`
	ExpiresAt  time.Time `json:"expires_at"`
}

// Recording is what a sandbox showed and did, for a stretch of its life.
type Recording struct {
	ID        string    `json:"id"`
	SandboxID string    `json:"sandbox_id"`
	Template  string    `json:"template"`
	Profile   string    `json:"profile,omitempty"`
	SizeBytes int64     `json:"size_bytes"`
	Truncated bool      `json:"truncated" doc:"A limit has kept something out of it."`
	StartedAt time.Time `json:"started_at"`
	EndedAt   time.Time `json:"ended_at,omitzero" doc:"Absent while it is being made."`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
}

// Moment is one entry of a recording's timeline. A page has chosen many of its words: do not trust them.
type Moment struct {
	Time     time.Time `json:"time"`
	Type     string    `json:"type" doc:"frame, navigation, command, exit, console_error, download, blocked or event."`
	Text     string    `json:"text,omitempty" doc:"The command, the error, the file's name, the host with the reason, or the event's reason."`
	URL      string    `json:"url,omitempty" doc:"Without its query."`
	Frame    int64     `json:"frame,omitempty" doc:"Names a frame's picture."`
	ExitCode *int      `json:"exit_code,omitempty"`
	Event    string    `json:"event,omitempty" doc:"An event's type."`
}

// WebhookRequest sets where a tenant is told that a profile needs a person.
type WebhookRequest struct {
	URL    string `json:"url" maxLength:"4096" doc:"Only its origin is ever returned."`
	Secret string `json:"secret,omitempty" maxLength:"256" doc:"whsec_ and then base64. Default: the one that it has, or else a new one."`
}

// Webhook is that place.
type Webhook struct {
	Origin      string    `json:"origin"`
	Secret      string    `json:"secret,omitempty" doc:"Returned once, when the server has made it."`
	UpdatedAt   time.Time `json:"updated_at"`
	AttemptedAt time.Time `json:"attempted_at,omitzero"`
	Failure     string    `json:"failure,omitempty" doc:"Why the latest attempt failed, if it did."`
}

// HostLoad is a host, and what the caller's tenant has on it.
type HostLoad struct {
	Host
	Status       string  `json:"status" enum:"up,draining,unreachable,lost" doc:"Of the last two, only what they last reported is known."`
	Awake        int     `json:"awake" doc:"The tenant's sandboxes that have a machine."`
	Hibernated   int     `json:"hibernated"`
	MemoryUsedMB int     `json:"memory_used_mb"`
	Quota        Quota   `json:"quota"`
	Starts       []Start `json:"starts" doc:"The tenant's among the host's latest 500 since the server started, oldest first."`
	// Capacity and Bucket are shown to admin keys only.
	Capacity *Capacity  `json:"capacity,omitempty"`
	Bucket   *BucketUse `json:"bucket,omitempty"`
}

// BucketUse is how a host stands with its bucket, over all tenants.
type BucketUse struct {
	Sandboxes     int    `json:"sandboxes" doc:"Those that it has, awake or not."`
	Volumes       int    `json:"volumes"`
	Uploads       int    `json:"uploads" doc:"Snapshots and volumes that the bucket has yet to get."`
	Trouble       string `json:"trouble,omitempty" doc:"Why uploads are failing."`
	SentBytes     int64  `json:"sent_bytes" doc:"Since it started."`
	ReceivedBytes int64  `json:"received_bytes"`
}

// Start is the time that a sandbox took until it could run a command.
type Start struct {
	Time     time.Time `json:"time"`
	Occasion string    `json:"occasion" doc:"create, fork, wake, reset or recover."`
	MS       int64     `json:"ms"`
}

// Capacity is a host's room, over all tenants.
type Capacity struct {
	Machines         int   `json:"machines"`
	Pooled           int   `json:"pooled" doc:"Machines that are ready in the pool. No other figure here counts them."`
	Queued           int   `json:"queued" doc:"Starts that are waiting for room."`
	MemoryUsedMB     int64 `json:"memory_used_mb"`
	MemoryPromisedMB int64 `json:"memory_promised_mb" doc:"Kept for running machines to grow into."`
	MemoryLeftMB     int64 `json:"memory_left_mb"`
	DiskUsedMB       int64 `json:"disk_used_mb"`
	DiskLeftMB       int64 `json:"disk_left_mb"`
}
