package client

import (
	"context"
	"net/http"
	"strconv"
)

// ListWrites returns a sandbox's record of writes, oldest first, from after the write with the given number.
// The record stays available for 30 days after the sandbox has ended.
func (c *Client) ListWrites(ctx context.Context, sandboxID string, after int64) ([]Write, error) {
	r := inSandbox(http.MethodGet, sandboxID, "writes").with("after", strconv.FormatInt(after, 10))
	return call[[]Write](ctx, c, r, nil)
}

// SuggestWrites returns the rules that allow just the writes that a sandbox has made.
func (c *Client) SuggestWrites(ctx context.Context, sandboxID string) (Writes, error) {
	return call[Writes](ctx, c, inSandbox(http.MethodGet, sandboxID, "writes", "suggestion"), nil)
}

// ListApprovals returns the requests that wait for a person, oldest first.
func (c *Client) ListApprovals(ctx context.Context) ([]Approval, error) {
	return call[[]Approval](ctx, c, v1(http.MethodGet, "approvals"), nil)
}

// ListSandboxApprovals returns one sandbox's requests that wait for a person. An agent's key may call it too.
// A browser call waits for such requests, so poll this to learn why one has not returned.
func (c *Client) ListSandboxApprovals(ctx context.Context, sandboxID string) ([]Approval, error) {
	return call[[]Approval](ctx, c, inSandbox(http.MethodGet, sandboxID, "approvals"), nil)
}

// GetApproval returns a request that waits for a person.
func (c *Client) GetApproval(ctx context.Context, id string) (Approval, error) {
	return call[Approval](ctx, c, v1(http.MethodGet, "approvals", id), nil)
}

// ApprovalPicture returns a small JPEG of the page behind a held request, or nothing if the sandbox shows no page.
// The guest chooses what it shows, so trust only the request.
func (c *Client) ApprovalPicture(ctx context.Context, id string) ([]byte, error) {
	return c.fetch(ctx, v1(http.MethodGet, "approvals", id, "picture"))
}

// Decide releases or refuses a request that waits for a person.
func (c *Client) Decide(ctx context.Context, id string, decision Decision) (DecidedApproval, error) {
	return call[DecidedApproval](ctx, c, v1(http.MethodPost, "approvals", id), decision)
}
