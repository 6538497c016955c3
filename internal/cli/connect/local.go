package connect

import (
	"context"
	"errors"
	"fmt"
	"io"
	"syscall"
	"time"

	"cubby/internal/sys/local"
)

const (
	pollInterval = 10 * time.Millisecond
	slowStart    = 5 * time.Second
	startLimit   = 2 * time.Minute
)

func openLocal(ctx context.Context, opts Options, dataDir string, mayStart bool) (*Conn, error) {
	limited, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	if opts.Slow != nil {
		defer time.AfterFunc(slowStart, opts.Slow).Stop()
	}
	conn, err := holdAndConnect(limited, opts, dataDir, mayStart)
	if err != nil && limited.Err() != nil && ctx.Err() == nil {
		return nil, fmt.Errorf("the server of %s did not answer within %v; see its log (%s, if the CLI started it)",
			dataDir, startLimit, logPath(dataDir))
	}
	return conn, err
}

func holdAndConnect(ctx context.Context, opts Options, dataDir string, mayStart bool) (*Conn, error) {
	// The hold comes first, or an on-demand server could exit between being found and being used.
	release, err := hold(ctx, dataDir)
	if err != nil {
		return nil, err
	}
	conn, err := waitForServer(ctx, opts, dataDir, mayStart)
	if err != nil {
		release()
		return nil, err
	}
	conn.release = release
	return conn, nil
}

// hold is local.HoldServer, but gives up when ctx ends.
func hold(ctx context.Context, dataDir string) (release func(), err error) {
	type outcome struct {
		release func()
		err     error
	}
	done := make(chan outcome)
	go func() {
		release, err := local.HoldServer(dataDir)
		select {
		case done <- outcome{release, err}:
		case <-ctx.Done():
			if err == nil {
				release()
			}
		}
	}()
	select {
	case held := <-done:
		return held.release, held.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// waitForServer polls until a server answers, waiting out a server that is starting or stopping.
func waitForServer(ctx context.Context, opts Options, dataDir string, mayStart bool) (*Conn, error) {
	for {
		if server, ok := local.Running(dataDir); ok {
			conn, err := attach(ctx, opts, dataDir, server)
			if !isStopping(err) {
				return conn, err
			}
		} else if !local.Locked(dataDir) {
			if !mayStart {
				return nil, ErrNoServer
			}
			if err := startIfElected(ctx, dataDir, opts.Settings); err != nil {
				return nil, err
			}
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(pollInterval):
		}
	}
}

func isStopping(err error) bool {
	return errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, io.EOF)
}

func attach(ctx context.Context, opts Options, dataDir string, server local.Server) (*Conn, error) {
	c, err := localClient(opts, dataDir, server)
	if err != nil {
		return nil, err
	}
	if err := c.Health(ctx); err != nil {
		return nil, err
	}
	if err := checkSettings(ctx, c, opts.Settings, server); err != nil {
		return nil, err
	}
	if server.OnDemand {
		trimLog(dataDir)
	}
	return &Conn{Client: c, OnDemand: server.OnDemand, dataDir: dataDir}, nil
}
