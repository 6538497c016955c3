package web

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"cubby/internal/network/gateway/mask"
)

const value = "s3cret-value"

func serve(content string, header http.Header) *http.Response {
	request, recorder := &http.Request{Method: http.MethodGet, Header: header}, httptest.NewRecorder()
	http.ServeContent(recorder, request, "", time.Time{}, strings.NewReader(content))
	reply := recorder.Result()
	reply.Request = request
	return reply
}

// FuzzRange requires that any range is a part of the masked body, and the part that was asked for.
func FuzzRange(f *testing.F) {
	for _, seed := range []string{"bytes=0-", "bytes=33-36", "bytes=-35", "bytes=-0", "bytes=9-3", "bytes=80-", "bytes=0-1,34-35", "bytes=1-999999999999999999", ""} {
		f.Add(seed)
	}
	masks, content := mask.New(value), "abcdefghijklmnopqrstuvwxyz0123"+value+"ABCDEFGHIJKLMNOPQRSTUVWXYZ4567"
	f.Fuzz(func(t *testing.T, text string) {
		header := http.Header{"Range": {text}}
		e := &exchange{secrets: masks, asked: widenRange(header, int64(masks.Longest()))}
		reply := serve(content, header)
		if err := e.search(reply); err != nil {
			t.Fatal(err)
		}
		defer reply.Body.Close()
		got, err := io.ReadAll(reply.Body)
		if reply.StatusCode == http.StatusRequestedRangeNotSatisfiable {
			return
		}
		want := []byte(masks.Text(content))
		if reply.StatusCode == http.StatusPartialContent {
			direct := serve(string(want), http.Header{"Range": {text}})
			if want, _ = io.ReadAll(direct.Body); reply.Header.Get("Content-Range") != direct.Header.Get("Content-Range") {
				t.Errorf("got %q, want %q", reply.Header, direct.Header)
			}
		}
		if err != nil || string(got) != string(want) {
			t.Errorf("got %q, %v, want %q", got, err, want)
		}
	})
}

// FuzzContentRange requires a part of the body within the stated length, whatever the site says that it has sent.
func FuzzContentRange(f *testing.F) {
	f.Add("bytes=2-4", "bytes 0-9/10", "0123456789")
	f.Add("bytes=-3", "bytes 9-0/*", "0123456789")
	f.Add("bytes=5-", "bytes 0-999999999999999999/1", "012")
	f.Fuzz(func(t *testing.T, asked, sent, body string) {
		reply := &http.Response{StatusCode: http.StatusPartialContent, Header: http.Header{"Content-Range": {sent}}, Body: io.NopCloser(strings.NewReader(body))}
		if widenRange(http.Header{"Range": {asked}}, 4).narrow(reply) != nil {
			return
		}
		defer reply.Body.Close()
		// A body that ends early is cut by the server, which has sent its length.
		got, _ := io.ReadAll(reply.Body)
		if !strings.Contains(body, string(got)) || int64(len(got)) > reply.ContentLength || reply.Header.Get("Content-Length") != fmt.Sprint(reply.ContentLength) {
			t.Errorf("got %q with %q", got, reply.Header)
		}
	})
}
