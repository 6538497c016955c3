package client

import "time"

// Template is a guest image and a snapshot of it, booted and warm.
type Template struct {
	Name      string `json:"name"`
	Status    string `json:"status" enum:"ready,building,not_built"`
	IsGlobal  bool   `json:"is_global" doc:"The template is built in, and shared by all tenants."`
	Base      string `json:"base,omitempty" doc:"The template or image that this template was built from."`
	Browser   string `json:"browser" enum:"headless-shell,full,none" doc:"The resident browser."`
	CPU       int    `json:"cpu"`
	MemoryMB  int    `json:"memory_mb"`
	DiskMB    int    `json:"disk_mb"`
	SizeBytes int64  `json:"size_bytes" doc:"The disk space that the template's root image and snapshot use."`
}

// TemplateSpec describes a template to build. Files are copied first, then
// packages installed, then the commands run.
type TemplateSpec struct {
	Name     string            `json:"name"`
	Base     string            `json:"base,omitempty" doc:"A template to start from. Default: browser, unless there is an image."`
	Image    string            `json:"image,omitempty" doc:"An OCI image to start from, by reference."`
	Browser  string            `json:"browser,omitempty" enum:"headless-shell,full,none" doc:"The resident browser. Default: the same as in the base."`
	CPU      int               `json:"cpu,omitempty"`
	MemoryMB int               `json:"memory_mb,omitempty"`
	DiskMB   int               `json:"disk_mb,omitempty"`
	Env      map[string]string `json:"env,omitempty"`
	Packages []string          `json:"packages,omitempty" doc:"Packages to install with apt-get or apk."`
	Run      []string          `json:"run,omitempty" doc:"Shell commands, run in order inside a sandbox."`
	Network  *Network          `json:"network,omitempty" doc:"What the build may reach. Default: the public internet."`
	// RegistryAuth is used for this one pull, and never stored.
	RegistryAuth *RegistryAuth `json:"registry_auth,omitempty"`
}

// RegistryAuth signs in to the registry that holds a template's image.
type RegistryAuth struct {
	Username      string `json:"username,omitempty"`
	Password      string `json:"password,omitempty"`
	IdentityToken string `json:"identity_token,omitempty"`
}

// Build is one attempt to build or bake a template.
type Build struct {
	ID        string     `json:"id"`
	Name      string     `json:"name" doc:"The template's name."`
	Status    string     `json:"status" enum:"queued,running,done,failed"`
	Error     string     `json:"error,omitempty"`
	StartedAt time.Time  `json:"started_at"`
	EndedAt   *time.Time `json:"ended_at,omitempty"`
}

// BuildLine is the data of a "log" event on a build's log stream.
type BuildLine struct {
	Line string `json:"line"`
}
