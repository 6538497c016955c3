package client

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func TestCutDownloadIsAnError(t *testing.T) {
	c := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		say(w, "half")
		panic(http.ErrAbortHandler)
	})
	file, err := c.OpenFile(t.Context(), "s", "f")
	must(t, err)
	defer discard(file)
	if _, err := io.ReadAll(file); !errors.Is(err, ErrStreamCut) {
		t.Fatalf("got %v", err)
	}
}

func TestWriteFile(t *testing.T) {
	received := make(chan error, 1)
	c := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.RawQuery != "mode=0755&path=f" {
			w.WriteHeader(http.StatusNotFound)
			say(w, `{"error":"gone","code":"not_found"}`)
			return
		}
		n, err := io.Copy(io.Discard, r.Body)
		received <- err
		say(w, `{"bytes":%d}`, min(n, 3))
	})
	write := func(path string, content io.Reader) error {
		return errOf(c.WriteFile(t.Context(), "s", path, content, 0o755))
	}
	for content, whole := range map[string]bool{"": true, "abc": true, "abcd": false} {
		if err := write("f", strings.NewReader(content)); (err == nil) != whole || <-received != nil {
			t.Errorf("%q: got %v", content, err)
		}
	}
	if err := write("other", strings.NewReader(strings.Repeat("x", 8<<20))); ErrorCode(err) != CodeNotFound {
		t.Errorf("early refusal: got %v", err)
	}
	broken := errors.New("bad sector")
	if err := write("f", io.MultiReader(strings.NewReader("a"), iotest.ErrReader(broken))); !errors.Is(err, broken) {
		t.Errorf("failed source: got %v", err)
	}
	if <-received == nil {
		t.Error("the server took part of a file for the whole")
	}
}

func TestUploadStreamsAndCanBeCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	returned := make(chan struct{})
	c := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		if _, err := io.CopyN(io.Discard, r.Body, 1); err != nil {
			t.Error(err)
		}
		cancel()
		// An answer could overtake the cancellation.
		<-returned
	})
	defer close(returned)
	silent, writer := io.Pipe()
	defer discard(writer)
	_, err := c.WriteFile(ctx, "s", "f", io.MultiReader(strings.NewReader("a"), silent), 0)
	if !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
}

func TestBuildIsUploadedInOrderAndFollowed(t *testing.T) {
	c := serve(t, func(w http.ResponseWriter, r *http.Request) {
		form, err := r.MultipartReader()
		if err != nil {
			emit(w, "log", BuildLine{"step 1"})
			emit(w, "done", Build{Status: "failed", Error: "no such package"})
			return
		}
		var parts []string
		for part, err := form.NextPart(); err == nil; part, err = form.NextPart() {
			content, _ := io.ReadAll(part) // a short part fails the comparison
			parts = append(parts, part.FormName()+"="+strings.TrimSpace(string(content)))
		}
		if !slices.Equal(parts, []string{`spec={"name":"t"}`, "files=F", "image=I"}) {
			t.Errorf("parts %q", parts)
		}
		say(w, `{"id":"b"}`)
	})
	build, err := c.BuildTemplate(t.Context(), BuildRequest{TemplateSpec{Name: "t"}, strings.NewReader("F"), strings.NewReader("I")})
	must(t, err)
	var log string
	_, err = c.FollowBuild(t.Context(), build.ID, func(l BuildLine) error { log += l.Line; return nil })
	if ErrorCode(err) != CodeBuildFailed || !strings.Contains(err.Error(), "no such package") || log != "step 1" {
		t.Fatalf("got %v, log %q", err, log)
	}
}
