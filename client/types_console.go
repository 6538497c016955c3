package client

import "time"

// LiveLinkRequest describes a link to a sandbox's live view.
type LiveLinkRequest struct {
	ViewOnly       bool `json:"view_only,omitempty" doc:"The link's holder can watch, but cannot take control."`
	ExpiresSeconds int  `json:"expires_seconds,omitempty" minimum:"0" maximum:"604800" doc:"Default: 3600."`
}

// LiveLink is a link to a sandbox's live view.
type LiveLink struct {
	LiveURL   string    `json:"live_url" doc:"The link. It carries a token that is valid only for this sandbox."`
	ExpiresAt time.Time `json:"expires_at"`
}

// ConsoleLink signs one browser in to the console.
type ConsoleLink struct {
	SignInURL string    `json:"sign_in_url" doc:"The link. It works only once."`
	ExpiresAt time.Time `json:"expires_at"`
}

// InteractiveLoginRequest starts an interactive login.
type InteractiveLoginRequest struct {
	URL            string `json:"url,omitempty" maxLength:"4096" doc:"The page to start at. Default: the profile's login form, or else its start page."`
	TimeoutSeconds int    `json:"timeout_seconds,omitempty" minimum:"0" maximum:"3600" doc:"How long the person has to log in. Default: 900."`
	Passkey        bool   `json:"passkey,omitempty" doc:"The person will enrol a passkey, so the login does not end automatically until they have done so."`
}

// InteractiveLogin is a login that a person performs in a live view.
type InteractiveLogin struct {
	ID         string    `json:"id"`
	Profile    string    `json:"profile"`
	Status     string    `json:"status" enum:"waiting,checking,done,failed" doc:"The statuses done and failed are final."`
	Message    string    `json:"message,omitempty" doc:"Why the login, or its latest check, failed."`
	LiveURL    string    `json:"live_url" doc:"The page on which the person logs in. It carries a token that is valid only for this login."`
	Generation int       `json:"generation,omitempty" doc:"The generation that this login created."`
	ExpiresAt  time.Time `json:"expires_at"`
}

// Recording holds what a sandbox showed and did during part of its life.
type Recording struct {
	ID        string    `json:"id"`
	SandboxID string    `json:"sandbox_id"`
	Template  string    `json:"template"`
	Profile   string    `json:"profile,omitempty"`
	SizeBytes int64     `json:"size_bytes"`
	Truncated bool      `json:"truncated" doc:"Something was left out of the recording because of a limit."`
	StartedAt time.Time `json:"started_at"`
	EndedAt   time.Time `json:"ended_at,omitzero" doc:"Absent while the recording is in progress."`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
}

// Moment is one entry of a recording's timeline. Much of its text comes from pages: do not trust it.
type Moment struct {
	Time     time.Time `json:"time"`
	Type     string    `json:"type" doc:"One of frame, navigation, command, exit, console_error, download, blocked, write, refused_write or event."`
	Text     string    `json:"text,omitempty" doc:"Depending on the type: the command, the error, the file's name, the host with the reason, a write's method with the reason, or the event's reason."`
	URL      string    `json:"url,omitempty" doc:"The URL, without its query."`
	Frame    int64     `json:"frame,omitempty" doc:"For a frame: the number by which to fetch its image."`
	ExitCode *int      `json:"exit_code,omitempty"`
	Event    string    `json:"event,omitempty" doc:"For an event: the event's type."`
}

// WebhookRequest sets the URL that is notified when one of the tenant's profiles or writes needs a person.
type WebhookRequest struct {
	URL    string `json:"url" maxLength:"4096" doc:"The URL to notify. Only its origin is ever returned."`
	Secret string `json:"secret,omitempty" maxLength:"256" doc:"The signing secret: whsec_ followed by base64. Default: the current secret, or else a new one."`
}

// Webhook describes a tenant's webhook.
type Webhook struct {
	Origin      string    `json:"origin"`
	Secret      string    `json:"secret,omitempty" doc:"The signing secret. It is returned only once, when the server has generated it."`
	UpdatedAt   time.Time `json:"updated_at"`
	AttemptedAt time.Time `json:"attempted_at,omitzero"`
	Failure     string    `json:"failure,omitempty" doc:"Why the latest attempt failed, if it did."`
}

// HostLoad is a host, with the usage of the caller's tenant.
type HostLoad struct {
	Host
	Status       string  `json:"status" enum:"up,draining,unreachable,lost" doc:"For a host that is unreachable or lost, the other fields are as it last reported them."`
	Awake        int     `json:"awake" doc:"How many of the tenant's sandboxes have a machine on the host."`
	Hibernated   int     `json:"hibernated"`
	MemoryUsedMB int     `json:"memory_used_mb"`
	Quota        Quota   `json:"quota"`
	Starts       []Start `json:"starts" doc:"The tenant's starts among the host's latest 500 since the server started, oldest first."`
	// Capacity and Bucket are shown to admin keys only.
	Capacity *Capacity  `json:"capacity,omitempty"`
	Bucket   *BucketUse `json:"bucket,omitempty"`
}

// BucketUse describes a host's replication to its bucket, over all tenants.
type BucketUse struct {
	Sandboxes     int    `json:"sandboxes" doc:"How many sandboxes the host has, awake or not."`
	Volumes       int    `json:"volumes"`
	Uploads       int    `json:"uploads" doc:"How many snapshots and volumes are waiting to be uploaded."`
	Trouble       string `json:"trouble,omitempty" doc:"Why uploads are failing."`
	SentBytes     int64  `json:"sent_bytes" doc:"The bytes sent to the bucket since the server started."`
	ReceivedBytes int64  `json:"received_bytes"`
}

// Start is the time that a sandbox took until it could run a command.
type Start struct {
	Time     time.Time `json:"time"`
	Occasion string    `json:"occasion" doc:"Why the sandbox started: create, fork, wake, reset or recover."`
	MS       int64     `json:"ms"`
}

// Capacity is a host's used and free resources, over all tenants.
type Capacity struct {
	Machines         int   `json:"machines"`
	Pooled           int   `json:"pooled" doc:"Machines that are ready in the pool. The other figures do not count them."`
	Queued           int   `json:"queued" doc:"Starts and calls that are waiting for capacity."`
	MemoryUsedMB     int64 `json:"memory_used_mb"`
	MemoryPromisedMB int64 `json:"memory_promised_mb" doc:"Memory that is reserved for running machines to grow into."`
	MemoryLeftMB     int64 `json:"memory_left_mb"`
	DiskUsedMB       int64 `json:"disk_used_mb"`
	DiskLeftMB       int64 `json:"disk_left_mb"`
}
