// Package fakeapi is a fake server for the CLI's tests. It has one sandbox,
// whose files are in a temporary folder, and it runs no commands.
package fakeapi

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"cubby/client"
)

// The sandbox's id, and the prefix of its routes.
const (
	SandboxID = "sb1"
	Sandbox   = "/v1/sandboxes/" + SandboxID
)

// Server gives default answers, except on the routes that a test has overridden.
type Server struct {
	URL    string
	Client *client.Client
	// Root is the guest's "/".
	Root string

	t         *testing.T
	overrides *http.ServeMux
	mu        sync.Mutex
	bodies    map[string]string
}

// New starts a server that stops with the test.
func New(t *testing.T) *Server {
	s := &Server{Root: t.TempDir(), t: t, overrides: http.NewServeMux(), bodies: map[string]string{}}
	s.Must(os.Mkdir(s.Path("/workspace"), 0o755))
	defaults := http.NewServeMux()
	defaults.Handle("GET /v1/templates/{name}", Reply(client.Template{Status: "ready"}))
	defaults.Handle("POST /v1/sandboxes", Reply(client.Sandbox{ID: SandboxID, Isolation: "emulated", BootMS: 250}))
	defaults.Handle("DELETE "+Sandbox, Reply(nil))
	defaults.Handle("GET "+Sandbox+"/egress", Reply(nil))
	defaults.Handle("GET "+Sandbox+"/writes", Reply(nil))
	defaults.Handle("POST "+Sandbox+"/check-login", Reply(client.LoginCheck{Login: "valid"}))
	s.serveFiles(defaults)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.record(r)
		if _, pattern := s.overrides.Handler(r); pattern != "" {
			s.overrides.ServeHTTP(w, r)
			return
		}
		defaults.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	var err error
	s.URL = server.URL
	s.Client, err = client.New(s.URL, "test-key")
	s.Must(err)
	return s
}

func (s *Server) record(r *http.Request) {
	var body []byte
	if r.Header.Get("Content-Type") == "application/json" {
		body, _ = io.ReadAll(r.Body) // a short body fails the test that looks at it
		r.Body = io.NopCloser(bytes.NewReader(body))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.bodies[r.Method+" "+r.URL.Path] = string(body)
}

// Received returns the JSON body of the last request such as "POST /v1/keys", and whether there was one.
func (s *Server) Received(request string) (body string, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	body, ok = s.bodies[request]
	return body, ok
}

// On sets the handler of a route.
func (s *Server) On(pattern string, handler http.HandlerFunc) { s.overrides.Handle(pattern, handler) }

// Must fails the test on an error. Handlers may call it.
func (s *Server) Must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Error(err)
	}
}

// Reply answers with JSON.
func Reply(answer any) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(answer) // the client may have hung up on purpose
	}
}

// Refuse answers with an error.
func Refuse(status int, code, message string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(status)
		Reply(client.ErrorBody{Code: code, Message: message})(w, r)
	}
}

// Emit sends one server-sent event.
func Emit(w http.ResponseWriter, name string, data any) {
	encoded, _ := json.Marshal(data)                                // wire types always encode
	_, _ = fmt.Fprintf(w, "event: %s\ndata: %s\n\n", name, encoded) // as in Reply
	w.(http.Flusher).Flush()
}

// Chunk is the data of an output event.
func Chunk(raw string) client.StreamChunk {
	return client.StreamChunk{Chunk: base64.StdEncoding.EncodeToString([]byte(raw))}
}

// Tree returns the content of every file under dir, by relative path.
func Tree(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := os.ReadFile(filepath.Join(dir, name))
		files[name] = string(content)
		return err
	})
	if err != nil {
		t.Error(err)
	}
	return files
}
