package core

import (
	"cmp"
	"time"
)

// The names of the built-in templates.
const (
	BrowserTemplate = "browser"
	BaseTemplate    = "base"
)

// Browser is a template's resident browser.
type Browser string

// The choices of resident browser.
const (
	NoBrowser     Browser = "none"
	HeadlessShell Browser = "headless-shell"
	FullChromium  Browser = "full"
)

// Size is a guest's hardware, and so its hard limit. A snapshot fixes it.
// A template's digest prints this struct, so the order of its fields may not change.
type Size struct {
	CPU      int `json:"CPU"`
	MemoryMB int `json:"MemoryMB"`
	DiskMB   int `json:"DiskMB"`
}

// Or fills the fields that are zero from fallback.
func (s Size) Or(fallback Size) Size {
	return Size{
		CPU:      cmp.Or(s.CPU, fallback.CPU),
		MemoryMB: cmp.Or(s.MemoryMB, fallback.MemoryMB),
		DiskMB:   cmp.Or(s.DiskMB, fallback.DiskMB),
	}
}

// Validate refuses a size that would not boot, or that no driver takes.
func (s Size) Validate(browser Browser) error {
	minMemory := 1024
	if browser == NoBrowser {
		minMemory = 256
	}
	for _, field := range []struct {
		name            string
		value, min, max int
	}{
		{"cpu", s.CPU, 1, 32},
		{"memory_mb", s.MemoryMB, minMemory, 256 << 10},
		{"disk_mb", s.DiskMB, 128, 1 << 20},
	} {
		if field.value < field.min || field.value > field.max {
			return Errorf(CodeInvalid, "%s is %d, and must be from %d to %d", field.name, field.value, field.min, field.max)
		}
	}
	return nil
}

// Template is a guest image with its settings. To bake it is to boot it, warm it up and take a snapshot.
type Template struct {
	// Tenant is empty for a built-in template.
	Tenant, Name string
	// Base is what it was built from; for a built-in template, the id of its recipe.
	Base    string
	ImageID string
	Browser Browser
	Size    Size
	Env     map[string]string
	// GenerationID names the snapshot that new sandboxes restore.
	GenerationID string
}

// Generation is a template as baked once. It never changes, and is kept while
// a template, a sandbox or a snapshot refers to it.
type Generation struct {
	ID      string `json:"ID"`
	ImageID string `json:"ImageID"`
	// Inputs is a digest of all that went into the bake. When it differs, the template is baked again.
	Inputs     string      `json:"Inputs"`
	Size       Size        `json:"Size"`
	Driver     string      `json:"Driver"`
	Isolation  Isolation   `json:"Isolation"`
	Platform   Platform    `json:"Platform"`
	AgentToken string      `json:"AgentToken"`
	Config     GuestConfig `json:"Config"`
}

// GuestConfig is what a template adds to a booted guest.
type GuestConfig struct {
	Env map[string]string `json:"env,omitempty"`
	// Browser is the resident browser's command line.
	Browser []string `json:"browser,omitempty"`
}

// BuildStatus is how far a build has come.
type BuildStatus string

// The statuses of a build.
const (
	BuildQueued  BuildStatus = "queued"
	BuildRunning BuildStatus = "running"
	BuildDone    BuildStatus = "done"
	BuildFailed  BuildStatus = "failed"
)

// Build is one attempt to build or bake a template.
type Build struct {
	ID        string      `json:"ID"`
	Tenant    string      `json:"Tenant"`
	Name      string      `json:"Name"`
	Status    BuildStatus `json:"Status"`
	Error     string      `json:"Error"`
	StartedAt time.Time   `json:"StartedAt"`
	EndedAt   time.Time   `json:"EndedAt"`
}
