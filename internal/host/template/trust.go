package template

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"strings"

	"cubby/internal/core"
)

const (
	systemBundle   = "/etc/ssl/certs/ca-certificates.crt"
	maxBundleBytes = 8 << 20
)

// otherBundles are where Fedora, openSUSE and Alpine keep their roots.
var otherBundles = []string{"/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}

// trustEnv points the programs that bring their own roots at the guest's.
var trustEnv = map[string]string{
	"NODE_EXTRA_CA_CERTS": "/usr/local/share/cubby-roots.pem",
	"SSL_CERT_FILE":       systemBundle,
	"REQUESTS_CA_BUNDLE":  systemBundle,
}

// rootPath returns a file for a root certificate, in the folder that update-ca-certificates reads.
func rootPath(index int) string {
	return fmt.Sprintf("/usr/local/share/ca-certificates/cubby-trust-%d.crt", index)
}

// trustInChromium is a script that adds the roots to the NSS databases of root and of the resident browser.
const trustInChromium = `set -e
command -v certutil >/dev/null || exit 0
database=/root/.pki/nssdb
mkdir -p $database
[ -f $database/cert9.db ] || certutil -d sql:$database -N --empty-password
for root in /usr/local/share/ca-certificates/cubby-trust-*.crt; do
	certutil -d sql:$database -A -t C,, -n "${root##*/}" -i "$root"
done
if [ -d /home/browser ]; then
	cp -r /root/.pki /home/browser/
	chown -R browser: /home/browser/.pki
fi`

// trustEverywhere makes the guest's programs and its browsers trust some roots.
func (vm buildVM) trustEverywhere(ctx context.Context, roots []string) error {
	if err := vm.ensurePublicRoots(ctx); err != nil {
		return err
	}
	if err := vm.trustInBundle(ctx, roots); err != nil {
		return err
	}
	return vm.run(ctx, "certutil", trustInChromium, nil, nil)
}

// ensurePublicRoots fills systemBundle if the image lacks it: from another bundle in the image, or else from the host.
// Without that, trustEnv would take the public roots away.
func (vm buildVM) ensurePublicRoots(ctx context.Context) error {
	if _, err := vm.Agent.Stat(ctx, systemBundle); core.CodeOf(err) != core.CodeFileNotFound {
		return err
	}
	for _, path := range otherBundles {
		var bundle boundedBuffer
		if vm.Agent.ReadFile(ctx, path, &bundle) == nil {
			return vm.writeText(ctx, systemBundle, bundle.text.String())
		}
	}
	for _, path := range append([]string{systemBundle}, otherBundles...) {
		if hostBundle, err := os.ReadFile(path); err == nil {
			return vm.writeText(ctx, systemBundle, string(hostBundle))
		}
	}
	return nil
}

// trustInBundle adds some roots to the guest's certificate files.
func (vm buildVM) trustInBundle(ctx context.Context, roots []string) error {
	all := strings.Join(roots, "")
	if err := vm.writeText(ctx, trustEnv["NODE_EXTRA_CA_CERTS"], all); err != nil {
		return err
	}
	for index, root := range roots {
		if err := vm.writeText(ctx, rootPath(index), root); err != nil {
			return err
		}
	}
	return vm.editBundle(ctx, func(bundle string) string {
		if bundle != "" && !strings.HasSuffix(bundle, "\n") {
			bundle += "\n"
		}
		return bundle + all
	})
}

// distrust undoes trustInBundle. An image must not keep a root after the operator has dropped it.
func (vm buildVM) distrust(ctx context.Context, roots []string) error {
	paths := []string{trustEnv["NODE_EXTRA_CA_CERTS"]}
	for index := range roots {
		paths = append(paths, rootPath(index))
	}
	for _, path := range paths {
		if err := vm.Agent.Remove(ctx, path, false); err != nil && core.CodeOf(err) != core.CodeFileNotFound {
			return err
		}
	}
	return vm.editBundle(ctx, func(bundle string) string {
		for _, root := range roots {
			bundle = strings.ReplaceAll(bundle, root, "")
		}
		return bundle
	})
}

func (vm buildVM) editBundle(ctx context.Context, edit func(string) string) error {
	var bundle boundedBuffer
	if err := vm.Agent.ReadFile(ctx, systemBundle, &bundle); err != nil && core.CodeOf(err) != core.CodeFileNotFound {
		return err
	}
	return vm.writeText(ctx, systemBundle, edit(bundle.text.String()))
}

func (vm buildVM) writeText(ctx context.Context, path, text string) error {
	_, err := vm.Agent.WriteFile(ctx, path, strings.NewReader(text), int64(len(text)), 0)
	return err
}

// boundedBuffer collects a bundle from a guest, and refuses more than maxBundleBytes.
type boundedBuffer struct{ text bytes.Buffer }

func (b *boundedBuffer) Write(data []byte) (int, error) {
	if b.text.Len()+len(data) > maxBundleBytes {
		return 0, fmt.Errorf("%s is over %d MiB", systemBundle, maxBundleBytes>>20)
	}
	return b.text.Write(data)
}
