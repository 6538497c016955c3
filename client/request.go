package client

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const maxResponse = 256 << 20

// route is a request's method, path and query. The path's segments are escaped when it is sent.
type route struct {
	method   string
	segments []string
	query    url.Values
}

func v1(method string, segments ...string) route {
	return route{method: method, segments: append([]string{"v1"}, segments...)}
}

func inSandbox(method, sandboxID string, segments ...string) route {
	return v1(method, append([]string{"sandboxes", sandboxID}, segments...)...)
}

// with adds a query parameter, unless its value is empty.
func (r route) with(name, value string) route {
	if value == "" {
		return r
	}
	if r.query == nil {
		r.query = url.Values{}
	}
	r.query.Set(name, value)
	return r
}

// withFlag adds a query parameter with the value 1, if set is true.
func (r route) withFlag(name string, set bool) route {
	if !set {
		return r
	}
	return r.with(name, "1")
}

func (c *Client) urlOf(r route) (string, error) {
	var address strings.Builder
	address.WriteString(c.baseURL)
	for _, segment := range r.segments {
		// These would name the parent: killing the command ".." must not delete its sandbox.
		if segment == "" || segment == "." || segment == ".." {
			return "", fmt.Errorf("%q is not a valid id or name", segment)
		}
		address.WriteString("/" + url.PathEscape(segment))
	}
	if len(r.query) > 0 {
		address.WriteString("?" + r.query.Encode())
	}
	return address.String(), nil
}

func (c *Client) header() http.Header {
	header := http.Header{"User-Agent": {c.userAgent}}
	if c.key != "" {
		header.Set("Authorization", "Bearer "+c.key)
	}
	return header
}

func (c *Client) newRequest(ctx context.Context, r route, body io.Reader) (*http.Request, error) {
	address, err := c.urlOf(r)
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, r.method, address, body)
	if err != nil {
		return nil, err
	}
	req.Header = c.header()
	return req, nil
}

// do returns the body of a successful response, which the caller closes.
func (c *Client) do(req *http.Request) (io.ReadCloser, error) {
	resp, err := c.http.Do(req)
	if err != nil {
		return nil, c.unreachable(req.Context(), err)
	}
	if resp.StatusCode/100 != 2 {
		defer discard(resp.Body)
		return nil, c.responseError(resp)
	}
	return resp.Body, nil
}

// exchange sends in as JSON, unless it is nil, and hands the body of a successful response to read, which closes it.
func (c *Client) exchange(ctx context.Context, r route, in any, read func(io.ReadCloser) error) (err error) {
	var encoded []byte
	if in != nil {
		if encoded, err = json.Marshal(in); err != nil {
			return err
		}
	}
	try := func(ctx context.Context, key string) error {
		req, err := c.newRequest(ctx, r, bytes.NewReader(encoded))
		if err != nil {
			return err
		}
		if in != nil {
			req.Header.Set("Content-Type", "application/json")
		}
		if key != "" {
			req.Header.Set("Idempotency-Key", key)
		}
		body, err := c.do(req)
		if err != nil {
			return err
		}
		return read(body)
	}
	if r.method == http.MethodPost {
		return c.atMostOnce(ctx, try)
	}
	return try(ctx, "")
}

// open makes a request, and returns the response's body, which the caller closes.
func (c *Client) open(ctx context.Context, r route, in any) (body io.ReadCloser, err error) {
	err = c.exchange(ctx, r, in, func(answer io.ReadCloser) error {
		body = answer
		return nil
	})
	return body, err
}

// send makes a request whose response has no content.
func (c *Client) send(ctx context.Context, r route) error {
	body, err := c.open(ctx, r, nil)
	if err != nil {
		return err
	}
	drain(body)
	return nil
}

// call makes a request whose response is JSON.
func call[T any](ctx context.Context, c *Client, r route, in any) (out T, err error) {
	err = c.exchange(ctx, r, in, func(body io.ReadCloser) (err error) {
		out, err = decode[T](&download{body, ctx})
		return err
	})
	return out, err
}

// openStream makes a request whose response is raw bytes, and returns the body, which the caller closes. Reading the
// body fails with ErrStreamCut if the connection breaks.
func (c *Client) openStream(ctx context.Context, r route) (io.ReadCloser, error) {
	body, err := c.open(ctx, r, nil)
	if err != nil {
		return nil, err
	}
	return &download{body, ctx}, nil
}

// fetch makes a request, and returns the response's whole body as bytes.
func (c *Client) fetch(ctx context.Context, r route) ([]byte, error) {
	body, err := c.openStream(ctx, r)
	if err != nil {
		return nil, err
	}
	defer discard(body)
	content, err := io.ReadAll(io.LimitReader(body, maxResponse+1))
	if err != nil {
		return nil, err
	}
	if len(content) > maxResponse {
		return nil, fmt.Errorf("the server's answer is over %d MiB", maxResponse>>20)
	}
	return content, nil
}

func decode[T any](body io.ReadCloser) (T, error) {
	defer drain(body)
	var out T
	if err := json.NewDecoder(io.LimitReader(body, maxResponse)).Decode(&out); err != nil {
		return *new(T), fmt.Errorf("read the server's answer: %w", err)
	}
	return out, nil
}

// drain reads a finished response's last few bytes, so that its connection can be reused.
func drain(body io.ReadCloser) {
	_, _ = io.CopyN(io.Discard, body, 4096) // failing only costs the connection
	discard(body)
}

func discard(body io.Closer) {
	_ = body.Close() // it was only read, so nothing can be lost
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
