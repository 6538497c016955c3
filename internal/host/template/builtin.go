package template

import (
	"context"
	"runtime"

	"cubby/internal/core"
	"cubby/internal/machine"
	"cubby/internal/machine/image"
)

var recipes = map[string]image.Recipe{core.BrowserTemplate: image.Browser, core.BaseTemplate: image.Base}

// IsBuiltIn reports whether a name is that of one of Cubby's own templates.
func IsBuiltIn(name string) bool {
	_, found := recipes[name]
	return found
}

// DefaultBrowserSize is the browser template's size unless the operator sets another.
func DefaultBrowserSize() core.Size {
	return core.Size{CPU: min(4, runtime.NumCPU()), MemoryMB: 4096, DiskMB: 10240}
}

// builtIn returns a built-in template with this server's settings.
// It keeps the stored record's image and generation only if those were built from the current recipe.
func (c *Catalog) builtIn(name string, stored core.Template) core.Template {
	t := core.Template{Name: name, Base: recipes[name].ID(), Browser: core.HeadlessShell, Size: c.BrowserSize}
	if name == core.BaseTemplate {
		t.Browser = core.NoBrowser
		t.Size = core.Size{CPU: 1, MemoryMB: 512, DiskMB: 4096}
	}
	if stored.Base == t.Base {
		t.ImageID, t.GenerationID = stored.ImageID, stored.GenerationID
	}
	return t
}

// DriverInfo probes the host, to say what isolation it gives. A probe needs a kernel, and so a built-in image.
func (c *Catalog) DriverInfo(ctx context.Context) (machine.Info, error) {
	for name, recipe := range recipes {
		record, err := c.lookUp(ctx, key{"", name})
		if err != nil {
			return machine.Info{}, err
		}
		found, err := image.Open(c.folders.imageDir(record.ImageID))
		if err != nil {
			found, err = c.Cache.Find(recipe)
		}
		if err == nil {
			return c.Launcher.Driver.Probe(ctx, found.Kernel())
		}
	}
	return machine.Info{}, core.Errorf(core.CodeNotReady,
		"the host is probed with a guest's kernel, and no image is built yet; run: cubby template prepare base")
}
