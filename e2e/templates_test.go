package e2e

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"cubby/client"
)

func awaitBuild(t *testing.T, c *client.Client, request client.BuildRequest) (client.Build, error) {
	t.Helper()
	build := must(c.BuildTemplate(t.Context(), request))(t)
	return c.FollowBuild(t.Context(), build.ID, func(client.BuildLine) error { return nil })
}

func buildTemplate(t *testing.T, c *client.Client, request client.BuildRequest) client.Build {
	t.Helper()
	return must(awaitBuild(t, c, request))(t)
}

// serveAptRepository serves one package, hello-cubby, and returns the host and port for a guest.
func serveAptRepository(t *testing.T) string {
	const control = "Package: hello-cubby\nVersion: 1\nArchitecture: all\nMaintainer: Cubby\nDescription: a test\n"
	source := writeFiles(t, map[string]string{"DEBIAN/control": control, "usr/bin/hello-cubby": "#!/bin/sh\necho from a package\n"})
	check(t, os.Chmod(filepath.Join(source, "DEBIAN"), 0o755))
	dir := t.TempDir()
	must(exec.Command("dpkg-deb", "--root-owner-group", "--build", source, filepath.Join(dir, "hello.deb")).Output())(t)
	hash, size, err := v1.SHA256(strings.NewReader(readFile(t, dir, "hello.deb")))
	check(t, err)
	check(t, os.WriteFile(filepath.Join(dir, "Packages"), fmt.Appendf(nil, "%sFilename: hello.deb\nSize: %d\nSHA256: %s\n", control, size, hash.Hex), 0o644))
	site := httptest.NewServer(http.FileServer(http.Dir(dir)))
	t.Cleanup(site.Close)
	shop.AddHost("apt.example", netip.MustParseAddr("127.0.0.1"))
	return strings.Replace(site.URL, "http://127.0.0.1", "apt.example", 1)
}

func TestTemplateFromASpecFile(t *testing.T) {
	repository := serveAptRepository(t)
	dir := writeFiles(t, map[string]string{
		"app/main.sh":  "#!/bin/sh\necho from a file\n",
		"sources.list": "deb [trusted=yes] http://" + repository + "/ ./\n",
		"tools.yaml": fmt.Sprintf(`base: base
cpu: 2
memory_mb: 768
disk_mb: 1G
env: {GREETING: hello}
network: {allow: [%s, %s]}
files:
  /opt/app: app
  /etc/apt/sources.list: sources.list
packages: [hello-cubby]
run:
  - echo "$GREETING from a command" > /opt/made && ln /opt/made /opt/linked && chown 3:4 /opt/made && chmod 2750 /opt/made
  - rm /usr/bin/zstd; curl -sS %s/login > /opt/page; setsid sh -c 'while :; do date >> /opt/log; done' &
`, repository, shop.URL(), shop.URL()),
	})
	images, generations := shared.count(t, "images"), shared.count(t, "generations")
	build := shared.cubby(t, "template", "build", filepath.Join(dir, "tools.yaml"))
	build.exits(t, 0)
	wantContains(t, "progress", build.stderr.String(), "Installing hello-cubby", "command 2 of 2")

	b := create(t, shared.Client, client.CreateRequest{Template: "tools"})
	wantEqual(t, "size", fmt.Sprint(b.CPU, b.MemoryMB, b.DiskMB), "2 768 1024")
	wantEqual(t, "contents", b.sh("nproc; hello-cubby; /opt/app/main.sh; cat /opt/linked; stat -c '%h %u %g %a' /opt/made; echo $GREETING; grep -c sign-in /opt/page; which zstd; true"),
		"2\nfrom a package\nfrom a file\nhello from a command\n2 3 4 2750\nhello\n1")
	// The operator's root was there for the set-up, and comes back at each bake, but is not in the image.
	rootLine := strings.Split(string(shop.CAPEM()), "\n")[2]
	wantEqual(t, "copies of the root", b.sh("grep -cF '"+rootLine+"' /etc/ssl/certs/ca-certificates.crt"), "1")
	if host.Capabilities.Linux { // only its guests can look under their overlay
		wantEqual(t, "in the image", b.sh("set -e; mount -o ro /dev/vda /mnt; grep -rlF -e '"+rootLine+"' -e 'from a command' /mnt/etc /mnt/usr/local /mnt/opt/made"), "/mnt/opt/made")
	}

	// A failed build keeps the template that it was to replace.
	_, err := awaitBuild(t, shared.Client, client.BuildRequest{Spec: client.TemplateSpec{
		Name: "tools", Base: "tools", Network: allowing(), Run: []string{"hello-cubby", "curl -sS https://unlisted.example\necho not reached"},
	}})
	wantContains(t, "failure", fmt.Sprint(err), "command 2 of 2", "exit code 6", "could not reach unlisted.example")
	wantEqual(t, "the old template", create(t, shared.Client, client.CreateRequest{Template: "tools"}).sh("hello-cubby"), "from a package")

	check(t, shared.Client.DeleteTemplate(t.Context(), "tools"))
	wantEqual(t, "its sandbox runs on", b.sh("sync; echo 3 > /proc/sys/vm/drop_caches; hello-cubby"), "from a package")
	for _, sandbox := range must(shared.Client.ListSandboxes(t.Context()))(t) {
		check(t, shared.Client.DeleteSandbox(t.Context(), sandbox.ID))
	}
	wantEqual(t, "images and generations", fmt.Sprint(shared.count(t, "images"), shared.count(t, "generations")), fmt.Sprint(images, generations))
	shared.requireEmpty(t)
}

func layerOf(t *testing.T, archive []byte) v1.Layer {
	return must(tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive)), nil }))(t)
}

func archiveOf(t *testing.T, files map[string]string) []byte {
	var buffer bytes.Buffer
	archive := tar.NewWriter(&buffer)
	check(t, archive.AddFS(os.DirFS(writeFiles(t, files))))
	check(t, archive.Close())
	return buffer.Bytes()
}

// tinyImage has dash and cat, and a second layer that adds one file and deletes another.
func tinyImage(t *testing.T) v1.Image {
	bottom := newBase(t).exec(client.ExecRequest{Cmd: `mkdir -p root/bin && cd root && cp -L /bin/sh /bin/cat bin && echo old > gone &&
		cp -L --parents $(ldd /bin/sh /bin/cat | grep -o '/lib[^ ]*' | sort -u) . && tar c .`}).Stdout
	image := must(mutate.AppendLayers(empty.Image, layerOf(t, []byte(bottom)), layerOf(t, archiveOf(t, map[string]string{".wh.gone": "", "added": "new"}))))(t)
	config := must(image.ConfigFile())(t)
	config.OS, config.Architecture, config.Config.Env = "linux", "amd64", []string{"FROM_IMAGE=yes", "PATH=/bin"}
	return must(mutate.ConfigFile(image, config))(t)
}

func TestTemplateFromAnImage(t *testing.T) {
	image := tinyImage(t)
	const look, want = "cat /added; test -e /gone || echo \" $FROM_IMAGE $PWD\"", "new yes /workspace"
	t.Run("in a registry", func(t *testing.T) {
		site := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
		defer site.Close()
		reference := strings.TrimPrefix(site.URL, "http://") + "/tiny:1"
		check(t, remote.Write(must(name.ParseReference(reference))(t), image))
		shared.cubby(t, "template", "build", "--name", "pulled", "--image", reference).exits(t, 0)
		wantEqual(t, "contents", create(t, shared.Client, client.CreateRequest{Template: "pulled"}).sh(look), want)

		for reference, cause := range map[string]string{reference + "0": "tiny:10", strings.Replace(reference, "127.0.0.1", "127.0.0.2", 1): "--allow-private"} {
			_, err := awaitBuild(t, shared.Client, client.BuildRequest{Spec: client.TemplateSpec{Name: "refused", Image: reference}})
			wantContains(t, "failure", fmt.Sprint(err), cause)
		}

		bound, _ := shared.tenant(t, "pulls-nothing")
		must(shared.Client.SetTenantNetwork(t.Context(), "pulls-nothing", *allowing("shop.example")))(t)
		_, err := awaitBuild(t, bound, client.BuildRequest{Spec: client.TemplateSpec{Name: "refused", Image: reference}})
		wantContains(t, "under a tenant's policy", fmt.Sprint(err), "the tenant's policy does not allow 127.0.0.1")
	})
	t.Run("in a tarball, with a set-up command", func(t *testing.T) {
		dir := writeFiles(t, map[string]string{"saved.yaml": "image_tarball: image.tar\nrun: echo set up > /note\n"})
		check(t, tarball.WriteToFile(filepath.Join(dir, "image.tar"), must(name.ParseReference("tiny:1"))(t), image))
		shared.cubby(t, "template", "build", filepath.Join(dir, "saved.yaml")).exits(t, 0)
		wantEqual(t, "contents", create(t, shared.Client, client.CreateRequest{Template: "saved"}).sh(look+"; cat /note"), want+"\nset up")
	})
	t.Run("that is unusable", func(t *testing.T) {
		for cause, content := range map[string][]byte{"no /bin/sh": archiveOf(t, map[string]string{"etc/passwd": "", "usr/bin/app": ""}), "not an image": randomBytes(5000)} {
			_, err := awaitBuild(t, shared.Client, client.BuildRequest{Spec: client.TemplateSpec{Name: "refused"}, Image: bytes.NewReader(content)})
			wantContains(t, "failure", fmt.Sprint(err), cause)
		}
	})
	wantError(t, errorOf(shared.Client.GetTemplate(t.Context(), "refused")), 404, client.CodeTemplateNotFound)
}

func TestBadTemplateSpecs(t *testing.T) {
	for cause, spec := range map[string]client.TemplateSpec{
		"template name":    {Name: "../x"},
		"cpu is -1":        {Name: "x", CPU: -1},
		"memory_mb is 300": {Name: "x", MemoryMB: 300},
		"disk_mb":          {Name: "x", DiskMB: 1 << 40},
		"only one of":      {Name: "x", Base: "base", Image: "debian"},
		"base: browser":    {Name: "x", Base: "base", Browser: "full"},
		"spec.browser":     {Name: "x", Browser: "firefox"},
		"a; reboot":        {Name: "x", Packages: []string{"a; reboot"}},
	} {
		wantError(t, errorOf(shared.Client.BuildTemplate(t.Context(), client.BuildRequest{Spec: spec})), 400, client.CodeInvalidRequest, cause)
	}
	wantError(t, errorOf(shared.Client.BuildTemplate(t.Context(), client.BuildRequest{Spec: client.TemplateSpec{Name: "browser"}})), 409, client.CodeConflict)
	shared.requireEmpty(t)
}

func TestDeletingATemplateStopsItsBuild(t *testing.T) {
	request := client.BuildRequest{Spec: client.TemplateSpec{Name: "slow", Base: "base", Run: []string{"sleep 1000"}}}
	build := must(shared.Client.BuildTemplate(t.Context(), request))(t)
	wantError(t, errorOf(shared.Client.BuildTemplate(t.Context(), request)), 409, client.CodeConflict, build.ID)
	wantEqual(t, "status", must(shared.Client.GetTemplate(t.Context(), "slow"))(t).Status, "building")
	check(t, shared.Client.DeleteTemplate(t.Context(), "slow"))
	wantContains(t, "the build", must(shared.Client.GetBuild(t.Context(), build.ID))(t).Error, "deleted")
	shared.requireEmpty(t)
}
