package client

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"net/textproto"
)

// ListTemplates returns the built-in templates and the tenant's own.
func (c *Client) ListTemplates(ctx context.Context) ([]Template, error) {
	return call[[]Template](ctx, c, v1(http.MethodGet, "templates"), nil)
}

// GetTemplate returns one template.
func (c *Client) GetTemplate(ctx context.Context, name string) (Template, error) {
	return call[Template](ctx, c, v1(http.MethodGet, "templates", name), nil)
}

// DeleteTemplate removes one of the tenant's templates.
func (c *Client) DeleteTemplate(ctx context.Context, name string) error {
	return c.send(ctx, v1(http.MethodDelete, "templates", name))
}

// PrepareTemplate starts, or joins, the work that makes an existing template
// ready. If it is ready, the build's status is already "done".
func (c *Client) PrepareTemplate(ctx context.Context, name string) (Build, error) {
	return call[Build](ctx, c, v1(http.MethodPost, "templates", name, "prepare"), nil)
}

// BuildRequest is a template's spec and the archives that go with it.
type BuildRequest struct {
	Spec TemplateSpec
	// Files, if set, is a tar of files to copy into the template.
	Files io.Reader
	// Image, if set, is an image tarball to start from.
	Image io.Reader
}

// BuildTemplate uploads the request, and returns once the build is queued.
// [Client.FollowBuild] waits for it.
func (c *Client) BuildTemplate(ctx context.Context, req BuildRequest) (Build, error) {
	layout := multipart.NewWriter(nil)
	return upload[Build](ctx, c, v1(http.MethodPost, "templates", "build"), layout.FormDataContentType(),
		func(w io.Writer) error { return writeBuildForm(w, layout.Boundary(), req) })
}

func writeBuildForm(w io.Writer, boundary string, req BuildRequest) error {
	form := multipart.NewWriter(w)
	if err := form.SetBoundary(boundary); err != nil {
		return err
	}
	spec, err := form.CreatePart(textproto.MIMEHeader{
		"Content-Disposition": {`form-data; name="spec"`},
		"Content-Type":        {"application/json"},
	})
	if err != nil {
		return err
	}
	if err := json.NewEncoder(spec).Encode(req.Spec); err != nil {
		return err
	}
	if err := writeArchive(form, "files", req.Files); err != nil {
		return err
	}
	if err := writeArchive(form, "image", req.Image); err != nil {
		return err
	}
	return form.Close()
}

func writeArchive(form *multipart.Writer, name string, archive io.Reader) error {
	if archive == nil {
		return nil
	}
	part, err := form.CreateFormFile(name, name+".tar")
	if err != nil {
		return err
	}
	_, err = io.Copy(part, archive)
	return err
}

// ListBuilds returns running and recent builds.
func (c *Client) ListBuilds(ctx context.Context) ([]Build, error) {
	return call[[]Build](ctx, c, v1(http.MethodGet, "templates", "builds"), nil)
}

// GetBuild returns one build.
func (c *Client) GetBuild(ctx context.Context, buildID string) (Build, error) {
	return call[Build](ctx, c, v1(http.MethodGet, "templates", "builds", buildID), nil)
}

// ReadBuildLog calls handle, unless it is nil, for each line logged so far, and returns the build as it stands.
func (c *Client) ReadBuildLog(ctx context.Context, buildID string, handle func(BuildLine) error) (Build, error) {
	return c.buildLog(ctx, buildID, false, handle)
}

// FollowBuild is like [Client.ReadBuildLog], but continues until the build ends. A build that failed
// is returned along with an [*Error] whose code is [CodeBuildFailed].
func (c *Client) FollowBuild(ctx context.Context, buildID string, handle func(BuildLine) error) (Build, error) {
	build, err := c.buildLog(ctx, buildID, true, handle)
	switch {
	case err != nil || build.Status == "done":
		return build, err
	case build.Status == "failed":
		return build, c.bodyError(ErrorBody{
			Code:    CodeBuildFailed,
			Message: fmt.Sprintf("building the template %s failed: %s", build.Name, build.Error),
		})
	}
	return build, fmt.Errorf("%w while the build was %s", ErrStreamCut, build.Status)
}

func (c *Client) buildLog(
	ctx context.Context, buildID string, follow bool, handle func(BuildLine) error,
) (Build, error) {
	if handle == nil {
		handle = func(BuildLine) error { return nil }
	}
	r := v1(http.MethodGet, "templates", "builds", buildID, "logs").withFlag("follow", follow)
	done, err := readItems(ctx, c, r, "log", handle)
	if err != nil {
		return Build{}, err
	}
	var build Build
	err = done.decode(&build)
	return build, err
}
