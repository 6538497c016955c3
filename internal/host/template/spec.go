package template

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"cubby/internal/core"
	"cubby/internal/machine/image/oci"
	"cubby/internal/network/gateway"
)

const (
	maxSteps     = 1000
	maxStepBytes = 120 << 10
)

// packagePattern keeps a name from being read as an option, or by the shell.
var packagePattern = regexp.MustCompile(`^[a-zA-Z0-9/][a-zA-Z0-9.+:=~_/@-]{0,255}$`)

// Spec describes a tenant's own template. It has at most one of Base, Image and ImageTarball.
type Spec struct {
	Name, Base, Image string
	RegistryAuth      *oci.Auth
	Browser           core.Browser
	Size              core.Size
	Env               map[string]string
	Packages, Run     []string
	Network           core.Network
	// Files and ImageTarball are paths in the build's Upload.
	Files, ImageTarball string
}

func (s Spec) fromImage() bool { return s.Image != "" || s.ImageTarball != "" }

// base names the template that gives the kernel, and also the root file system unless the spec has an OCI image.
func (s Spec) base() string {
	if s.fromImage() {
		return core.BaseTemplate
	}
	return cmp.Or(s.Base, core.BrowserTemplate)
}

func (s Spec) hasSetUp() bool { return s.Files != "" || len(s.Packages)+len(s.Run) > 0 }

// Validate checks what can be told from the spec alone.
func (s Spec) Validate() error {
	if err := core.ValidateName("template", s.Name); err != nil {
		return err
	}
	if IsBuiltIn(s.Name) || s.Name == "build" || s.Name == "builds" {
		return core.Errorf(core.CodeConflict, "the name %s is Cubby's own; choose another", s.Name)
	}
	if (s.Base != "" && s.fromImage()) || (s.Image != "" && s.ImageTarball != "") {
		return core.Errorf(core.CodeInvalid, "give only one of base, image and an image tarball")
	}
	if !slices.Contains([]core.Browser{"", core.NoBrowser, core.HeadlessShell, core.FullChromium}, s.Browser) {
		return core.Errorf(core.CodeInvalid, "browser is %.40q, and must be headless-shell, full or none", s.Browser)
	}
	if len(s.Packages) > maxSteps || len(strings.Join(s.Packages, " ")) > maxStepBytes || len(s.Run) > maxSteps {
		return core.Errorf(core.CodeTooLarge, "a template takes at most %d packages and %d commands", maxSteps, maxSteps)
	}
	for _, name := range s.Packages {
		if !packagePattern.MatchString(name) {
			return core.Errorf(core.CodeInvalid, "packages: %.80q is not the name of a package", name)
		}
	}
	for index, cmd := range s.Run {
		field := fmt.Sprintf("run[%d]", index)
		if strings.TrimSpace(cmd) == "" || len(cmd) > maxStepBytes {
			return core.Errorf(core.CodeInvalid, "%s is empty, or over %d KiB", field, maxStepBytes>>10)
		}
		if err := core.ValidateText(field, cmd); err != nil {
			return err
		}
	}
	if _, err := gateway.ParsePolicy(s.Network); err != nil {
		return err
	}
	return core.ValidateEnv(s.Env)
}

// plan returns the template that a spec describes, with its base's settings as defaults. It has no image yet.
func (c *Catalog) plan(ctx context.Context, tenant string, spec Spec) (core.Template, error) {
	if err := spec.Validate(); err != nil {
		return core.Template{}, err
	}
	base, err := c.lookUp(ctx, keyFor(tenant, spec.base()))
	if err != nil {
		return core.Template{}, err
	}
	t := core.Template{
		Tenant: tenant, Name: spec.Name, Base: cmp.Or(spec.Image, base.Name),
		Browser: cmp.Or(spec.Browser, base.Browser), Size: spec.Size.Or(base.Size), Env: map[string]string{},
	}
	if spec.ImageTarball != "" {
		t.Base = "an image tarball"
	}
	maps.Copy(t.Env, base.Env)
	maps.Copy(t.Env, spec.Env)
	if t.Browser != core.NoBrowser && base.Name == core.BaseTemplate {
		return t, core.Errorf(core.CodeInvalid, "a resident browser needs base: browser, or a template built on that")
	}
	if err := t.Size.Validate(t.Browser); err != nil {
		return t, err
	}
	return t, core.ValidateEnv(t.Env)
}
