package oci

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"cubby/internal/core"
)

var account = Auth{Username: "tenant", Password: "s3cret-password"}

// startRegistry serves the test images on loopback. A request for which intercept returns true goes no further.
func startRegistry(t *testing.T, intercept func(http.ResponseWriter, *http.Request) bool) (string, http.RoundTripper) {
	contents := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	pushing := httptest.NewTLSServer(contents)
	defer pushing.Close()
	for tag, pushed := range map[string]remote.Taggable{
		"amd64": sampleImage("amd64"), "arm64": sampleImage("arm64"), "multi": multiPlatform(),
		"foreign": indexOf(map[string]v1.Image{"windows/amd64": sampleImage("amd64")}),
	} {
		reference := must(name.NewTag(pushing.Listener.Addr().String() + "/app:" + tag))
		check(remote.Push(reference, pushed, remote.WithTransport(pushing.Client().Transport)))
	}
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if intercept == nil || !intercept(w, r) {
			contents.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String(), server.Client().Transport
}

func writeDockerConfig(t *testing.T, host string) {
	home := t.TempDir()
	for _, variable := range []string{"HOME", "DOCKER_CONFIG", "XDG_CONFIG_HOME", "XDG_RUNTIME_DIR"} {
		t.Setenv(variable, home)
	}
	encoded := base64.StdEncoding.EncodeToString([]byte(account.Username + ":" + account.Password))
	check(os.WriteFile(filepath.Join(home, "config.json"), fmt.Appendf(nil, `{"auths": {%q: {"auth": %q}}}`, host, encoded), 0o600))
}

func TestPullChoosesLinuxAMD64(t *testing.T) {
	host, transport := startRegistry(t, nil)
	for _, suffix := range []string{":amd64", ":multi", "@" + must(sampleImage("amd64").Digest()).String()} {
		image := must(Pull(t.Context(), host+"/app"+suffix, nil, transport))
		if want := map[string]string{"PATH": "/bin", "OPTS": "a=b"}; !maps.Equal(image.Env, want) {
			t.Errorf("Env is %v", image.Env)
		}
		root, err := flatten(t, image)
		wantRoot(t, root, err, sampleRoot("amd64")...)
	}
	for suffix, want := range map[string]string{
		":arm64": `the image is for "linux/arm64"`, ":foreign": `the image is for "windows/amd64"`,
		":gone": "was not found", "/UPPER": "malformed",
	} {
		_, err := Pull(t.Context(), host+"/app"+suffix, nil, transport)
		wantError(t, err, core.CodeInvalid, want)
	}
}

func TestPullUsesOnlyTheGivenCredentials(t *testing.T) {
	host, transport := startRegistry(t, func(w http.ResponseWriter, r *http.Request) bool {
		user, password, _ := r.BasicAuth()
		if user == account.Username && password == account.Password {
			return false
		}
		w.Header().Set("WWW-Authenticate", "Basic")
		http.Error(w, "wrong password "+password, http.StatusUnauthorized)
		return true
	})
	writeDockerConfig(t, host)
	reference := host + "/app:amd64"

	_, err := Pull(t.Context(), reference, nil, transport)
	wantError(t, err, core.CodeInvalid, "unauthorized")
	_, err = Pull(t.Context(), reference, &Auth{Username: "tenant", Password: "mistyped"}, transport)
	wantError(t, err, core.CodeInvalid, "unauthorized")
	if strings.Contains(err.Error(), "mistyped") {
		t.Errorf("the password is in %q", err)
	}
	root, err := flatten(t, must(Pull(t.Context(), reference, must(LocalAuth(reference)), transport)))
	wantRoot(t, root, err, sampleRoot("amd64")...)
}

func TestLocalAuthIsPerRegistry(t *testing.T) {
	writeDockerConfig(t, "https://index.docker.io/v1/")
	if got := must(LocalAuth("python:3.13")); got == nil || *got != account {
		t.Errorf("Docker Hub: got %v", got)
	}
	if got := must(LocalAuth("registry.example/app")); got != nil {
		t.Errorf("another registry: got %v", got)
	}
}

type refusingTransport struct{}

func (refusingTransport) RoundTrip(*http.Request) (*http.Response, error) {
	return nil, errors.New("private address refused, " + account.Password)
}

func TestPullPassesOnTheTransportsReason(t *testing.T) {
	host, _ := startRegistry(t, func(http.ResponseWriter, *http.Request) bool {
		t.Error("a request went around the transport")
		return false
	})
	_, err := Pull(t.Context(), host+"/app:amd64", &account, refusingTransport{})
	wantError(t, err, core.CodeInvalid, "private address refused, ***")
	if _, err := Pull(t.Context(), host+"/app:amd64", nil, nil); err == nil {
		t.Error("pulled with no transport")
	}
}

func TestPullChecksLayers(t *testing.T) {
	first := must(must(sampleImage("amd64").Layers())[0].Digest()).Hex
	host, transport := startRegistry(t, func(w http.ResponseWriter, r *http.Request) bool {
		if !strings.HasSuffix(r.URL.Path, first) {
			return false
		}
		must(w.Write(gzipped(pack(file("swapped", "")))))
		return true
	})
	_, err := flatten(t, must(Pull(t.Context(), host+"/app:amd64", nil, transport)))
	wantError(t, err, core.CodeInvalid, "damaged")
}
