package image

import (
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"fmt"
	"slices"
)

//go:embed recipe
var recipeFiles embed.FS

const suite = "trixie"

// Recipe says how to build one of Cubby's own images.
type Recipe struct {
	Name     string
	packages []string
	// files are in the recipe folder; scripts run inside the new root, in order.
	scripts, files []string
	env            map[string]string
}

// Base is Debian with Python and curl.
var Base = Recipe{
	Name: "base",
	packages: []string{
		"ca-certificates", "curl", "iproute2", "kmod", "mount", "passwd", "procps", "python3", "python3-pip",
		"xz-utils", "zstd",
	},
	scripts: []string{"base.sh"},
}

// Browser adds both builds of Chromium, Node, Playwright, Puppeteer, fonts, and ffmpeg for their videos.
var Browser = Recipe{
	Name: "browser",
	packages: append(slices.Clone(Base.packages),
		"chromium", "chromium-headless-shell", "ffmpeg", "libnss3-tools", "nodejs", "npm", "gcc", "libc6-dev",
		"fontconfig", "fonts-liberation", "fonts-noto-core", "fonts-noto-cjk", "fonts-noto-color-emoji"),
	scripts: []string{"base.sh", "browser.sh"},
	files:   []string{"launch-chromium.sh", "populate.c"},
	env: map[string]string{
		"PLAYWRIGHT_BROWSERS_PATH":  "/opt/cubby/playwright",
		"PUPPETEER_EXECUTABLE_PATH": "/opt/cubby/bin/chromium",
		"PUPPETEER_SKIP_DOWNLOAD":   "1",
	},
}

// TestHost is the root of the emulated host in which the tests use KVM.
var TestHost = Recipe{
	Name: "testhost",
	packages: []string{
		"e2fsprogs", "iproute2", "kmod", "mount", "procps", "qemu-system-x86", "systemd", "xz-utils", "zstd",
	},
	scripts: []string{"base.sh"},
}

// ID changes whenever the recipe does.
func (r Recipe) ID() string {
	text := fmt.Appendln(nil, formatVersion, suite, r.packages, r.env)
	for _, name := range slices.Concat(r.scripts, r.files) {
		text = fmt.Appendf(text, "%s %q\n", name, recipeFile(name))
	}
	sum := sha256.Sum256(text)
	return r.Name + "-" + hex.EncodeToString(sum[:])[:16]
}

func recipeFile(name string) []byte {
	content, err := recipeFiles.ReadFile("recipe/" + name)
	if err != nil {
		panic(err) // the names and the files are both compiled in
	}
	return content
}
