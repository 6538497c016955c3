package web

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync"
	"sync/atomic"

	"cubby/internal/network/gateway/jar"
)

// Awaited keeps a site's connections open after the guest's has ended, for the replies that may hold a login's next token.
type Awaited struct{ replies sync.RWMutex }

// Then calls hangUp once no reply is awaited, which takes no longer than a jar's turn. The guest's connection must have ended.
func (a *Awaited) Then(hangUp func()) {
	a.replies.Lock()
	defer a.replies.Unlock()
	hangUp()
}

// beginVisit waits for a request's turn at the jar that is in force when that comes.
func (s *session) beginVisit(out *http.Request, misaddressed bool) (*jar.Visit, error) {
	for current := s.Jar(); current != nil; current = s.Jar() {
		visit, err := current.Begin(out.Context(), out, misaddressed)
		if err != nil || s.Jar() == current {
			return visit, err
		}
		visit.End()
	}
	return nil, failure("the login has been withdrawn")
}

// sendSealed makes a request with the jar's cookies, takes in those of its reply, and ends the visit.
func (s *session) sendSealed(out *http.Request, visit *jar.Visit) (*http.Response, error) {
	defer func() {
		if visit.End() {
			s.Note(true, "a request with sealed cookies outlasted its turn")
		}
	}()
	if visit.Turn() != nil {
		if !s.Awaited.replies.TryRLock() {
			return nil, net.ErrClosed
		}
		defer s.Awaited.replies.RUnlock()
		if err := errors.Join(s.ctx.Err(), out.Context().Err()); err != nil {
			return nil, err
		}
		out = s.outlastGuest(out, visit)
	}
	if visit.AddTo(out.Header) {
		s.Note(true, "sealed cookies were put into a request")
	}
	reply, err := s.send(out, true)
	if err == nil {
		s.take(visit, reply.Header)
		visit.SetMarkers(reply.Header)
	}
	return reply, err
}

func (s *session) take(visit *jar.Visit, header http.Header) {
	if err := visit.Take(header); err != nil {
		s.Note(true, err.Error())
	}
}

// outlastGuest returns a request that the guest cannot end during its turn: the site may have revoked the old token already.
// Once the guest's connection is over, though, no more of it is sent.
func (s *session) outlastGuest(out *http.Request, visit *jar.Visit) *http.Request {
	var begun atomic.Bool
	ctx, cancel := context.WithCancel(context.WithoutCancel(out.Context()))
	context.AfterFunc(out.Context(), func() {
		defer cancel()
		select {
		case <-visit.Turn():
		case <-s.ctx.Done():
			if begun.Load() {
				<-visit.Turn()
			}
		}
	})
	out = out.WithContext(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		WroteHeaderField: func(string, []string) { begun.Store(true) },
		WroteRequest: func(wrote httptrace.WroteRequestInfo) {
			if wrote.Err == nil {
				visit.Sent()
			}
		},
	}))
	if out.Body != nil {
		out.Body = &bodyUntil{out.Body, s.ctx}
	}
	return out
}

// bodyUntil gives no more bytes once ctx has ended, not even those that wait in a buffer.
type bodyUntil struct {
	io.ReadCloser
	ctx context.Context
}

func (b *bodyUntil) Read(p []byte) (int, error) {
	size, err := b.ReadCloser.Read(p)
	if size > 0 && b.ctx.Err() != nil {
		return 0, b.ctx.Err()
	}
	return size, err
}
