package client

import (
	"context"
	"io"
	"net/http"
)

// CreateVolume creates an empty, formatted volume.
func (c *Client) CreateVolume(ctx context.Context, req VolumeRequest) (Volume, error) {
	return call[Volume](ctx, c, v1(http.MethodPost, "volumes"), req)
}

// ListVolumes returns the tenant's volumes by name.
func (c *Client) ListVolumes(ctx context.Context) ([]Volume, error) {
	return call[[]Volume](ctx, c, v1(http.MethodGet, "volumes"), nil)
}

// GetVolume returns a volume.
func (c *Client) GetVolume(ctx context.Context, name string) (Volume, error) {
	return call[Volume](ctx, c, v1(http.MethodGet, "volumes", name), nil)
}

// ChangeVolume alters the fields that are set in change. A volume can grow while it is attached.
func (c *Client) ChangeVolume(ctx context.Context, name string, change VolumeChange) (Volume, error) {
	return call[Volume](ctx, c, v1(http.MethodPatch, "volumes", name), change)
}

// CloneVolume copies a volume as it is at one instant, even while it is attached.
func (c *Client) CloneVolume(ctx context.Context, name string, req VolumeCloneRequest) (Volume, error) {
	return call[Volume](ctx, c, v1(http.MethodPost, "volumes", name, "clone"), req)
}

// ResetVolume empties a volume that is not attached to any sandbox.
func (c *Client) ResetVolume(ctx context.Context, name string) (Volume, error) {
	return call[Volume](ctx, c, v1(http.MethodPost, "volumes", name, "reset"), nil)
}

// ExportVolume streams a volume's files as a tar archive; the caller closes it.
// A transfer that stops early fails with [ErrStreamCut], never io.EOF.
func (c *Client) ExportVolume(ctx context.Context, name string) (io.ReadCloser, error) {
	return c.openStream(ctx, v1(http.MethodGet, "volumes", name, "export"))
}

// DeleteVolume removes a volume that is not attached to any sandbox.
func (c *Client) DeleteVolume(ctx context.Context, name string) error {
	return c.send(ctx, v1(http.MethodDelete, "volumes", name))
}
