package web

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"cubby/internal/network/gateway/httpwire"
	"cubby/internal/network/gateway/mask"
)

func TestDecodingStopsWhenTheRequestEnds(t *testing.T) {
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	if _, err := w.Write(make([]byte, 1<<20)); errors.Join(err, w.Close()) != nil {
		t.Fatal("the body could not be compressed")
	}
	ctx, cancel := context.WithCancel(t.Context())
	plain := decoders["gzip"].decode(ctx, &zipped)
	_, err := plain.Read(make([]byte, 1))
	cancel()
	if _, later := io.ReadAll(plain); err != nil || !errors.Is(later, context.Canceled) {
		t.Errorf("got %v, and then %v", err, later)
	}
}

// FuzzEncodedReply requires that what the guest gets has no value in it, and is left with no encoding that could hide one.
func FuzzEncodedReply(f *testing.F) {
	var zipped, deflated bytes.Buffer
	for _, w := range []io.WriteCloser{gzip.NewWriter(&zipped), zlib.NewWriter(&deflated)} {
		if _, err := io.WriteString(w, "a"+value+"b"); errors.Join(err, w.Close()) != nil {
			f.Fatal("the seed could not be compressed")
		}
	}
	f.Add("GZip", zipped.Bytes())
	f.Add("deflate", deflated.Bytes())
	f.Add("identity\ngzip", zipped.Bytes())
	f.Add("UTF-8", []byte(value))
	f.Add("br, zstd", zipped.Bytes())
	f.Add("", []byte(value+value[:5]+value))
	masks := mask.New(value)
	f.Fuzz(func(t *testing.T, encodings string, body []byte) {
		reply := &http.Response{
			StatusCode: http.StatusOK, Request: &http.Request{Method: http.MethodGet},
			Header: http.Header{"Content-Encoding": strings.Split(encodings, "\n")}, Body: io.NopCloser(bytes.NewReader(body)),
		}
		if hide(masks, reply, func() bool { return true }) != nil {
			return
		}
		defer reply.Body.Close()
		got, _ := io.ReadAll(reply.Body) // what comes before a failure counts too
		left := httpwire.ListItems(reply.Header["Content-Encoding"])
		if bytes.Contains(got, []byte(value)) || slices.ContainsFunc(left, isRealCoding) {
			t.Errorf("got %q in %q", got, left)
		}
	})
}
