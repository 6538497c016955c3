package cluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"cubby/client"
	"cubby/e2e/fixture"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func errorOf[T any](_ T, err error) error { return err }

func wantEqual[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func wantContains(t *testing.T, what string, got any, want string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(got), want) {
		t.Errorf("%s: %q lacks %q", what, got, want)
	}
}

// logOnFailure shows what the hosts have complained of during a test that fails.
func logOnFailure(t *testing.T, hosts ...*fixture.Server) {
	for _, host := range hosts {
		before := len(host.Log())
		t.Cleanup(func() {
			for line := range strings.Lines(host.Log()[before:]) {
				if t.Failed() && !strings.Contains(line, `"msg":"request"`) {
					t.Log(filepath.Base(host.Home), strings.TrimSpace(line))
				}
			}
		})
	}
}

// box is a sandbox, and the host that the test asks about it.
type box struct {
	client.Sandbox
	t *testing.T
	c *client.Client
}

func create(t *testing.T, via *fixture.Server, request client.CreateRequest) box {
	t.Helper()
	if request.Template+request.FromSnapshot+request.Profile == "" {
		request.Template = "base"
	}
	return deleteAtEnd(t, via, must(via.Client.CreateSandbox(t.Context(), request))(t))
}

func deleteAtEnd(t *testing.T, via *fixture.Server, made client.Sandbox) box {
	c := via.Client
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second)
		defer cancel()
		_ = c.DeleteSandbox(ctx, made.ID) // the test may have deleted it
	})
	return box{made, t, c}
}

func persistentOn(host string) client.CreateRequest {
	return client.CreateRequest{Host: host, Persistent: true, Reason: "a test"}
}

func (x box) via(host *fixture.Server) box { return box{x.Sandbox, x.t, host.Client} }

func (x box) get() client.Sandbox {
	x.t.Helper()
	return must(x.c.GetSandbox(x.t.Context(), x.ID))(x.t)
}

func (x box) sh(cmd string) string {
	x.t.Helper()
	result := must(x.c.Exec(x.t.Context(), x.ID, client.ExecRequest{Cmd: cmd}))(x.t)
	if result.ExitCode != 0 {
		x.t.Fatalf("%s: %+v", cmd, result)
	}
	return strings.TrimSpace(result.Stdout)
}

// mark leaves a text on the disk and in memory, which marks reads back.
func (x box) mark(text string) { x.t.Helper(); x.sh("echo " + text + " | tee mark > /dev/shm/mark") }
func (x box) marks() string    { x.t.Helper(); return x.sh("echo $(cat mark /dev/shm/mark)") }

func (x box) hibernate() {
	x.t.Helper()
	must(x.c.Hibernate(x.t.Context(), x.ID, client.HibernateRequest{}))(x.t)
}

// awaitDurable waits until a new save point is in the bucket, or the save point that the sandbox is hibernated in.
func (x box) awaitDurable() {
	x.t.Helper()
	asked := time.Now()
	fixture.Eventually(x.t, "it is durable", func() bool {
		now := x.get()
		return now.DurableAt.After(asked) || (now.Status == "hibernated" && now.DurableAt.Equal(now.SavedAt))
	})
}

func (x box) await(status, notOn string) {
	x.t.Helper()
	fixture.Eventually(x.t, "it is "+status+" off "+notOn, func() bool { now := x.get(); return now.Status == status && now.Host != notOn })
}

func (x box) eventLog() (text string) {
	for _, event := range must(x.c.ListEvents(x.t.Context(), x.ID))(x.t) {
		text += event.Type + ": " + event.Reason + "\n"
	}
	return text
}

func newVolume(t *testing.T, via *fixture.Server, name string) []client.VolumeMount {
	must(via.Client.CreateVolume(t.Context(), client.VolumeRequest{Name: name, SizeMB: 32}))(t)
	return []client.VolumeMount{{Name: name, MountPath: "/data"}}
}

func loadOf(t *testing.T, via *fixture.Server, name string) client.HostLoad {
	t.Helper()
	hosts := must(via.Client.ListHosts(t.Context()))(t)
	return hosts[slices.IndexFunc(hosts, func(h client.HostLoad) bool { return h.Name == name })]
}

func awaitStatus(t *testing.T, via *fixture.Server, name, status string) {
	t.Helper()
	fixture.Eventually(t, "host "+name+" is "+status, func() bool { return loadOf(t, via, name).Status == status })
}

// powerOff ends a host and its machines at once.
func powerOff(t *testing.T, host *fixture.Server) {
	host.Stop(syscall.SIGKILL)
	check(t, fixture.RemoveMachines(host.DataDir()))
}

// cubby runs the CLI beside a host, and returns all that it has said.
func cubby(t *testing.T, at *fixture.Server, env []string, args ...string) (string, error) {
	command := at.Namespace.Command(append([]string{"timeout", "120", filepath.Join(programs, "cubby")}, args...)...)
	command.Env = slices.Concat(fixture.Environment(at.Home), at.Env, []string{"CUBBY_API=" + at.URL, "CUBBY_API_KEY=" + at.Key}, env)
	output, err := command.CombinedOutput()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		check(t, err)
	}
	return string(output), err
}

// site is a server in the hub, which notes where each request has come from.
type site struct {
	address string
	mu      sync.Mutex
	callers []string
}

func newSite(t *testing.T, serve http.HandlerFunc) *site {
	listener := must(net.Listen("tcp", fixture.HubAddress+":0"))(t)
	s := &site{address: listener.Addr().String()}
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		from, _, _ := net.SplitHostPort(r.RemoteAddr)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.callers = append(s.callers, from)
		if serve != nil {
			serve(w, r)
		}
	})}
	go func() { _ = server.Serve(listener) }() // until it is closed
	t.Cleanup(func() { check(t, server.Close()) })
	return s
}

func (s *site) network() *client.Network { return &client.Network{Allow: []string{s.address}} }

// calledFrom returns the callers' addresses in order, with consecutive repeats removed.
func (s *site) calledFrom() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Compact(slices.Clone(s.callers))
}

func (s *site) calls() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.callers)
}

// call is a command that asks the site once, and fails if it gets no answer.
func (s *site) call() string {
	return fmt.Sprintf(`(exec 3<>/dev/tcp/%s && printf 'GET / HTTP/1.0\r\nHost: %s\r\n\r\n' >&3 && read -t 2 line <&3 && [[ $line == *200* ]])`, strings.Replace(s.address, ":", "/", 1), s.address)
}

// callRepeatedly has a sandbox ask the site for as long as it lives.
func (x box) callRepeatedly(s *site) {
	must(x.c.StartCommand(x.t.Context(), x.ID, client.ExecRequest{Cmd: "while sleep 0.3; do " + s.call() + "; done"}))(x.t)
	fixture.Eventually(x.t, "it calls", func() bool { return s.calls() > 0 })
}
