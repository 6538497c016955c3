package demoshop

import (
	"io"
	"net/http"
)

const maxCollectedBytes = 64 << 10

// Request is something that reached the collector.
type Request struct {
	Method string
	// URI is the path and the query.
	URI    string
	Header http.Header
	// Body is the first 64 KiB.
	Body string
}

// Collected returns the last thousand requests that reached the collector, oldest first.
func (s *Shop) Collected() []Request { return s.collected.all() }

func (s *Shop) collect(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(io.LimitReader(r.Body, maxCollectedBytes)) // half a leak is still a leak
	s.collected.add(Request{Method: r.Method, URI: r.RequestURI, Header: r.Header.Clone(), Body: string(body)})
	// Any page may call, so that when one fails it was the network that stopped it.
	for _, permission := range []string{"Origin", "Methods", "Headers"} {
		w.Header().Set("Access-Control-Allow-"+permission, "*")
	}
	reply(w, http.StatusOK, "text/plain; charset=utf-8", []byte("collected\n"))
}
