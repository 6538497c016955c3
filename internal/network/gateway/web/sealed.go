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

// PendingReplies keeps a site's connections open after the guest's connection has ended,
// for replies that may hold a login's next token.
type PendingReplies struct {
	// replies is shared by each request that waits for such a reply.
	replies sync.RWMutex
}

// After calls hangUp once no reply is pending, which takes no longer than the time limit of a jar's lock.
// The guest's connection must have ended.
func (p *PendingReplies) After(hangUp func()) {
	p.replies.Lock()
	defer p.replies.Unlock()
	hangUp()
}

// beginVisit begins a visit to the current jar. It starts over if the jar was replaced while it waited for the lock.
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

// sendSealed makes a request with the jar's cookies, stores its reply's cookies, and ends the visit.
func (s *session) sendSealed(out *http.Request, visit *jar.Visit) (*http.Response, error) {
	defer func() {
		if visit.End() {
			s.Note(true, "a request with sealed cookies outlasted its turn")
		}
	}()
	if visit.Unlocked() != nil {
		if !s.PendingReplies.replies.TryRLock() {
			return nil, net.ErrClosed
		}
		defer s.PendingReplies.replies.RUnlock()
		if err := errors.Join(s.ctx.Err(), out.Context().Err()); err != nil {
			return nil, err
		}
		out = s.outlastGuest(out, visit)
	}
	if visit.AddTo(out.Header) {
		s.Note(true, "sealed cookies were put into a request")
	}
	reply, err := s.send(out, true)
	if err != nil {
		return nil, err
	}
	s.storeCookies(visit, reply.Header)
	visit.SetMarkers(reply.Header)
	return reply, nil
}

func (s *session) storeCookies(visit *jar.Visit, header http.Header) {
	if err := visit.StoreCookies(header); err != nil {
		s.Note(true, err.Error())
	}
}

// outlastGuest returns a request that the guest cannot cancel while it holds the jar's lock, since the site may already
// have revoked the old token. Once the guest's connection is over, though, no more of the request is sent.
func (s *session) outlastGuest(out *http.Request, visit *jar.Visit) *http.Request {
	var begun atomic.Bool
	ctx, cancel := context.WithCancel(context.WithoutCancel(out.Context()))
	context.AfterFunc(out.Context(), func() {
		defer cancel()
		select {
		case <-visit.Unlocked():
		case <-s.ctx.Done():
			if begun.Load() {
				<-visit.Unlocked()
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

// bodyUntil gives no more bytes once ctx has ended, not even bytes that wait in a buffer.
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
