package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"
	"golang.org/x/text/encoding/unicode"

	"cubby/client"
	"cubby/examples/demoshop"
	"cubby/internal/guest/proto/webstate"
)

// testShop is a shop with logins of its own, so that tests can count and end them side by side.
type testShop struct {
	*demoshop.Storefront
	*site
	name string
	// down makes the shop answer 503.
	down     atomic.Bool
	attempts atomic.Int64
}

func newTestShop(name string) *testShop {
	b := &testShop{Storefront: shop.NewStorefront(), name: name}
	b.site = newSite(name+".example", func(w http.ResponseWriter, r *http.Request) {
		switch {
		case b.down.Load():
			http.Error(w, "down", http.StatusServiceUnavailable)
		case r.URL.Path == "/parrot":
			echoCredentials(w, r)
		default:
			if r.Method == http.MethodPost && r.URL.Path == "/login" {
				b.attempts.Add(1)
			}
			b.ServeHTTP(w, r)
		}
	})
	return b
}

// request is a profile that logs in by form, and whose forks trust no check.
func (b *testShop) request() client.ProfileRequest {
	return client.ProfileRequest{
		ProfileSettings: client.ProfileSettings{
			Reason: "a test", Network: allowing(b.url), StartURL: b.url + "/orders", Check: &client.Check{LoginURL: "/login", Selector: "#orders", MaxAgeSeconds: new(0)},
		},
		Login: &client.Login{URL: b.url + "/login", User: demoshop.User, Password: demoshop.Password},
	}
}

var sessionPattern = regexp.MustCompile(demoshop.SessionCookie + `=(\w+)`)

// session returns the token that the shop was last sent.
func (b *testShop) session() string {
	found := sessionPattern.FindAllStringSubmatch(strings.Join(b.requests(), "\n"), -1)
	return found[len(found)-1][1]
}

// testProfile is a profile that is deleted when its test ends.
type testProfile struct {
	name string
	t    *testing.T
	c    *client.Client
}

func newProfile(t *testing.T, c *client.Client, name string, request client.ProfileRequest) testProfile {
	t.Helper()
	a := testProfile{name, t, c}
	a.put(request)
	t.Cleanup(a.delete)
	return a
}

func (a testProfile) delete() {
	if _, err := a.c.DeleteProfile(context.Background(), a.name); err != nil && client.ErrorCode(err) != client.CodeProfileNotFound {
		a.t.Error(err)
	}
}

func (a testProfile) put(request client.ProfileRequest) {
	a.t.Helper()
	must(a.c.PutProfile(a.t.Context(), a.name, request))(a.t)
}

func (a testProfile) get() client.Profile {
	a.t.Helper()
	return must(a.c.GetProfile(a.t.Context(), a.name))(a.t)
}

func (a testProfile) logIn() error { return errorOf(a.c.LoginProfile(a.t.Context(), a.name, false)) }

func (a testProfile) fork() box {
	a.t.Helper()
	return create(a.t, a.c, client.CreateRequest{Profile: a.name})
}

func (a testProfile) tryFork() error {
	return errorOf(a.c.CreateSandbox(a.t.Context(), client.CreateRequest{Profile: a.name}))
}

// forkAtOnce creates count forks in parallel.
func (a testProfile) forkAtOnce(count int) []box {
	a.t.Helper()
	made, failures := make([]client.Sandbox, count), make([]error, count)
	var asking sync.WaitGroup
	for i := range count {
		asking.Go(func() { made[i], failures[i] = a.c.CreateSandbox(a.t.Context(), client.CreateRequest{Profile: a.name}) })
	}
	asking.Wait()
	boxes := make([]box, count)
	for i := range count {
		check(a.t, failures[i])
		boxes[i] = deleteAtEnd(a.t, a.c, made[i])
	}
	return boxes
}

func (a testProfile) export() string {
	a.t.Helper()
	return string(must(a.c.ExportProfileCookies(a.t.Context(), a.name))(a.t))
}

func stateIn(t *testing.T, text string) (state webstate.State) {
	t.Helper()
	check(t, json.Unmarshal([]byte(text), &state))
	return state
}

const heading = `document.querySelector("h1").textContent`

// wantOrders loads the orders page anew.
func (b box) wantOrders(at *testShop) {
	b.t.Helper()
	wantEqual(b.t, "the page", b.evaluate(heading, at.url+"/orders"), "Your orders")
}

// task runs a script, as cubby run would.
func (b box) task(interpreter, script, url string) client.ExecResult {
	b.t.Helper()
	return b.exec(client.ExecRequest{Cmd: interpreter + " -", Stdin: script, Env: map[string]string{"SHOP_URL": url}})
}

func inUTF16(text string) string {
	encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewEncoder().String(text) // any text can be encoded
	return encoded
}

// filesWith returns the files under dir that hold one of the texts. It skips their holes.
func filesWith(t *testing.T, dir string, texts ...string) (paths []string) {
	t.Helper()
	check(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && fileHas(path, texts) {
			paths = append(paths, path)
		}
		return nil // the files of other tests come and go
	}))
	return paths
}

func fileHas(path string, texts []string) bool {
	const chunk, overlap = 4 << 20, 256
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	buffer := make([]byte, chunk+overlap)
	for offset := int64(0); ; offset += chunk {
		if offset, err = file.Seek(offset, unix.SEEK_DATA); err != nil {
			return false
		}
		size, _ := io.ReadFull(file, buffer) // its end is found by the next seek
		for _, text := range texts {
			if bytes.Contains(buffer[:size], []byte(text)) {
				return true
			}
		}
	}
}

// wantSecretNowhere searches a fork's memory and disk, the stored snapshots, the database and the log for a secret,
// in UTF-8 and UTF-16. It also searches for the text held, which the fork does have, to prove that the search works.
func (s *server) wantSecretNowhere(b box, secret, held string) {
	t := b.t
	t.Helper()
	b.sh("echo " + held + " > held")
	// A copy's disk has everything that the fork had only in its cache.
	copied := b.fork(client.ForkRequest{})
	defer copied.delete()
	found := s.findInMachine(b, held, secret, inUTF16(secret))
	if !found[0] || found[1] || found[2] {
		t.Errorf("in the fork's memory, what it holds: %t; the secret: %t; in UTF-16: %t", found[0], found[1], found[2])
	}
	wantEqual(t, "its disk can be searched", len(filesWith(t, s.MachineDir(copied.ID), held)) > 0, true)
	for _, dir := range []string{s.MachineDir(b.ID), s.MachineDir(copied.ID), filepath.Join(s.DataDir(), "snapshots")} {
		wantEqual(t, "files with the secret", strings.Join(filesWith(t, dir, secret, inUTF16(secret)), " "), "")
	}
	wantNoneHas(t, s.recordsAndLog(t), secret)
	check(t, b.c.Resume(t.Context(), b.ID))
}
