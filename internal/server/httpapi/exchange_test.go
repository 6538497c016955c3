package httpapi

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

// The end of the first drain finds the server waiting for a slow client. A read that timed out there would spoil the body for the second.
func TestARefusedBodyIsStillReadAfterTheReply(t *testing.T) {
	readAfterwards := make(chan error, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		e := &exchange{ResponseWriter: w, body: &requestBody{body: r.Body, control: http.NewResponseController(w)}}
		e.WriteHeader(http.StatusInsufficientStorage)
		_, err := e.body.Read(make([]byte, 1))
		readAfterwards <- err
	}))
	defer server.Close()
	conn, err := net.Dial("tcp", server.Listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	go func() {
		_, err := fmt.Fprint(conn, "PUT / HTTP/1.1\r\nHost: x\r\nTransfer-Encoding: chunked\r\n\r\n")
		for ; err == nil; time.Sleep(70 * time.Millisecond) {
			_, err = fmt.Fprintf(conn, "8000\r\n%s\r\n", strings.Repeat("x", 0x8000))
		}
	}()
	if err := <-readAfterwards; err != nil {
		t.Error(err)
	}
}
