package firecracker

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"cubby/internal/sys/tail"
)

const (
	// callLimit leaves room for a save, in which Firecracker syncs every drive.
	callLimit    = 5 * time.Minute
	maxReplySize = 64 << 10
)

// api talks to one Firecracker.
type api struct{ dial func() (net.Conn, error) }

type object = map[string]any

// refusal is Firecracker's own account of a request that failed.
type refusal struct{ request, fault string }

func (r *refusal) Error() string { return "Firecracker refused " + r.request + ": " + r.fault }

func (a api) call(ctx context.Context, method, path string, body object) error {
	text, err := json.Marshal(body)
	if err != nil {
		return err
	}
	request, err := http.NewRequest(method, "http://firecracker"+path, bytes.NewReader(text))
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, callLimit, fmt.Errorf("no answer within %v", callLimit))
	defer cancel()
	if err = context.Cause(ctx); err == nil {
		err = a.exchange(ctx, request)
	}
	if refused, ok := err.(*refusal); ok { //nolint:errorlint // exchange does not wrap it
		refused.request = method + " " + path
	} else if err != nil {
		return fmt.Errorf("ask Firecracker to %s %s: %w", method, path, cmp.Or(context.Cause(ctx), err))
	}
	return err
}

func (a api) exchange(ctx context.Context, request *http.Request) error {
	conn, err := a.dial()
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })() // it only interrupts
	if err := request.Write(conn); err != nil {
		return err
	}
	return readReply(conn)
}

// readReply trusts nothing: a guest may have taken Firecracker over.
func readReply(from io.Reader) error {
	reply, err := http.ReadResponse(bufio.NewReader(io.LimitReader(from, maxReplySize)), nil)
	if err != nil {
		return fmt.Errorf("read its reply: %s", tail.Clean(err.Error()))
	}
	defer reply.Body.Close()
	if reply.StatusCode == http.StatusNoContent {
		return nil
	}
	var fault struct {
		Message string `json:"fault_message"`
	}
	_ = json.NewDecoder(reply.Body).Decode(&fault) // the status then says it all
	return &refusal{fault: tail.Clean(cmp.Or(fault.Message, reply.Status))}
}
