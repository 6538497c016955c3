package template

import (
	"bytes"
	"context"
	"errors"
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

// trustEnv reaches the programs that bring their own roots.
var trustEnv = map[string]string{
	"NODE_EXTRA_CA_CERTS": "/usr/local/share/cubby-roots.pem",
	"SSL_CERT_FILE":       systemBundle,
	"REQUESTS_CA_BUNDLE":  systemBundle,
}

// In this folder, a root outlasts update-ca-certificates.
func rootPath(index int) string {
	return fmt.Sprintf("/usr/local/share/ca-certificates/cubby-trust-%d.crt", index)
}

// trustInChromium adds the roots to the NSS databases of root and of the resident browser.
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

func (w workshop) trustEverywhere(ctx context.Context, roots []string) error {
	if err := w.ensurePublicRoots(ctx); err != nil {
		return err
	}
	if err := w.trustInBundle(ctx, roots); err != nil {
		return err
	}
	return w.run(ctx, "certutil", trustInChromium, nil, nil)
}

// ensurePublicRoots keeps trustEnv from taking the public roots away in an image whose bundle is elsewhere, or that has none.
func (w workshop) ensurePublicRoots(ctx context.Context) error {
	if _, err := w.Agent.Stat(ctx, systemBundle); core.CodeOf(err) != core.CodeFileNotFound {
		return err
	}
	for _, path := range otherBundles {
		var bundle boundedBuffer
		if w.Agent.ReadFile(ctx, path, &bundle) == nil {
			return w.writeText(ctx, systemBundle, bundle.text.String())
		}
	}
	for _, path := range append([]string{systemBundle}, otherBundles...) {
		if hosts, err := os.ReadFile(path); err == nil {
			return w.writeText(ctx, systemBundle, string(hosts))
		}
	}
	return nil
}

func (w workshop) trustInBundle(ctx context.Context, roots []string) error {
	all := strings.Join(roots, "")
	err := w.writeText(ctx, trustEnv["NODE_EXTRA_CA_CERTS"], all)
	for index, root := range roots {
		err = errors.Join(err, w.writeText(ctx, rootPath(index), root))
	}
	return errors.Join(err, w.editBundle(ctx, func(bundle string) string {
		if bundle != "" && !strings.HasSuffix(bundle, "\n") {
			bundle += "\n"
		}
		return bundle + all
	}))
}

// distrust undoes trustInBundle. An image must not keep a root after the operator has dropped it.
func (w workshop) distrust(ctx context.Context, roots []string) error {
	paths := []string{trustEnv["NODE_EXTRA_CA_CERTS"]}
	for index := range roots {
		paths = append(paths, rootPath(index))
	}
	for _, path := range paths {
		if err := w.Agent.Remove(ctx, path, false); err != nil && core.CodeOf(err) != core.CodeFileNotFound {
			return err
		}
	}
	return w.editBundle(ctx, func(bundle string) string {
		for _, root := range roots {
			bundle = strings.ReplaceAll(bundle, root, "")
		}
		return bundle
	})
}

func (w workshop) editBundle(ctx context.Context, edit func(string) string) error {
	var bundle boundedBuffer
	if err := w.Agent.ReadFile(ctx, systemBundle, &bundle); err != nil && core.CodeOf(err) != core.CodeFileNotFound {
		return err
	}
	return w.writeText(ctx, systemBundle, edit(bundle.text.String()))
}

func (w workshop) writeText(ctx context.Context, path, text string) error {
	_, err := w.Agent.WriteFile(ctx, path, strings.NewReader(text), int64(len(text)), 0)
	return err
}

type boundedBuffer struct{ text bytes.Buffer }

func (b *boundedBuffer) Write(data []byte) (int, error) {
	if b.text.Len()+len(data) > maxBundleBytes {
		return 0, fmt.Errorf("%s is over %d MiB", systemBundle, maxBundleBytes>>20)
	}
	return b.text.Write(data)
}
