package client

import (
	"context"
	"io"
	"net/http"
	"strconv"
)

func inRecording(method, id string, segments ...string) route {
	return v1(method, append([]string{"recordings", id}, segments...)...)
}

// StartRecording starts to record a sandbox, or returns the recording that is already in progress.
func (c *Client) StartRecording(ctx context.Context, sandboxID string) (Recording, error) {
	return call[Recording](ctx, c, inSandbox(http.MethodPost, sandboxID, "recordings"), nil)
}

// StopRecording ends a recording before its sandbox ends.
func (c *Client) StopRecording(ctx context.Context, id string) (Recording, error) {
	return call[Recording](ctx, c, inRecording(http.MethodPost, id, "stop"), nil)
}

// ListRecordings returns a sandbox's recordings, oldest first. With an empty id it returns all of the tenant's.
func (c *Client) ListRecordings(ctx context.Context, sandboxID string) ([]Recording, error) {
	return call[[]Recording](ctx, c, v1(http.MethodGet, "recordings").with("sandbox_id", sandboxID), nil)
}

// GetRecording returns a recording.
func (c *Client) GetRecording(ctx context.Context, id string) (Recording, error) {
	return call[Recording](ctx, c, inRecording(http.MethodGet, id), nil)
}

// Timeline returns a recording's entries so far, in order of time.
func (c *Client) Timeline(ctx context.Context, id string) ([]Moment, error) {
	return call[[]Moment](ctx, c, inRecording(http.MethodGet, id, "timeline"), nil)
}

// Frame returns the JPEG that a [Moment] names.
func (c *Client) Frame(ctx context.Context, id string, frame int64) ([]byte, error) {
	return c.fetch(ctx, inRecording(http.MethodGet, id, "frames", strconv.FormatInt(frame, 10)))
}

// ExportRecording returns a zip archive, which the caller closes.
func (c *Client) ExportRecording(ctx context.Context, id string) (io.ReadCloser, error) {
	return c.openStream(ctx, inRecording(http.MethodGet, id, "export"))
}

// DeleteRecording stops a recording if it is in progress, and deletes it.
func (c *Client) DeleteRecording(ctx context.Context, id string) error {
	return c.send(ctx, inRecording(http.MethodDelete, id))
}
