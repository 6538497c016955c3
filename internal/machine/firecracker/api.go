package firecracker

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"cubby/internal/sys/tail"
)

const (
	// callTimeout leaves time for a save, in which Firecracker syncs every drive.
	callTimeout  = 5 * time.Minute
	maxReplySize = 64 << 10
)

// api is the client of one Firecracker's HTTP API.
type api struct{ dial func() (net.Conn, error) }

type object = map[string]any

// apiError is Firecracker's reply to a request that failed.
type apiError struct{ request, fault string }

func (e *apiError) Error() string { return "Firecracker refused " + e.request + ": " + e.fault }

// call makes one request. If Firecracker refuses the request, the error is an *apiError.
func (a api) call(ctx context.Context, method, path string, body object) error {
	text, err := json.Marshal(body)
	if err != nil {
		return err
	}
	request, err := http.NewRequest(method, "http://firecracker"+path, bytes.NewReader(text))
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, callTimeout, fmt.Errorf("no answer within %v", callTimeout))
	defer cancel()
	err = a.roundTrip(ctx, request)
	if refused, ok := errors.AsType[*apiError](err); ok {
		refused.request = method + " " + path
		return refused
	}
	if err != nil {
		return fmt.Errorf("ask Firecracker to %s %s: %w", method, path, causeOr(ctx, err))
	}
	return nil
}

// causeOr returns why ctx has ended, if it has, and otherwise err.
func causeOr(ctx context.Context, err error) error {
	if cause := context.Cause(ctx); cause != nil {
		return cause
	}
	return err
}

// roundTrip sends a request on a new connection, and reads the reply.
func (a api) roundTrip(ctx context.Context, request *http.Request) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	conn, err := a.dial()
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })() // this close only interrupts the request
	if err := request.Write(conn); err != nil {
		return err
	}
	return readReply(conn)
}

// readReply returns the error in a reply, if any. It bounds and cleans the reply, because a guest may have taken
// control of Firecracker.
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
	_ = json.NewDecoder(reply.Body).Decode(&fault) // without a message, the status is reported
	return &apiError{fault: tail.Clean(cmp.Or(fault.Message, reply.Status))}
}
