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

// builtIn returns a built-in template as this server wants it. Of its stored
// record it keeps only what is still built from the right recipe.
func (c *Catalog) builtIn(name string, stored core.Template) core.Template {
	t := core.Template{Name: name, Base: recipes[name].ID(), Browser: core.HeadlessShell, Size: c.BrowserSize}
	if name == core.BaseTemplate {
		t.Browser, t.Size = core.NoBrowser, core.Size{CPU: 1, MemoryMB: 512, DiskMB: 4096}
	}
	if stored.Base == t.Base {
		t.ImageID, t.GenerationID = stored.ImageID, stored.GenerationID
	}
	return t
}

// importImage gives the data folder its own copy of a built-in image, since the cache may be deleted.
func (c *Catalog) importImage(ctx context.Context, job *Job, name string) (id string, err error) {
	cached, err := c.Cache.Get(ctx, recipes[name], job.log)
	if err != nil {
		return "", err
	}
	id = job.newFolderID("image")
	_, err = cached.CopyTo(c.imageDir(id))
	return id, err
}

// DriverInfo says what isolation the host gives. Finding out takes a kernel, and so a built image.
func (c *Catalog) DriverInfo(ctx context.Context) (machine.Info, error) {
	for name, recipe := range recipes {
		record, err := c.lookUp(ctx, key{"", name})
		if err != nil {
			return machine.Info{}, err
		}
		found, err := image.Open(c.imageDir(record.ImageID))
		if err != nil {
			found, err = c.Cache.Find(recipe)
		}
		if err == nil {
			return c.Launcher.Driver.Probe(ctx, found.Kernel())
		}
	}
	return machine.Info{}, core.Errorf(core.CodeNotReady, "the host is probed with a guest's kernel, and no image is built yet; run: cubby template prepare base")
}
