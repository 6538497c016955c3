package oci

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"

	"cubby/internal/core"
)

func invalid(format string, args ...any) error {
	return core.Errorf(core.CodeInvalid, format, args...)
}

func notAnImage(reason string) error {
	return invalid("not an image: %s; "+
		"use a container image, as docker save writes it, or a tar of a root file system", reason)
}

func wrongPlatform(found ...string) error {
	return invalid("wrong architecture: the image is for %.200q, and sandboxes run linux/amd64; "+
		"build or pull it with --platform linux/amd64", strings.Join(found, ", "))
}

// explainRead reports a failed read as a fault of the image, unless the cause is already known.
func explainRead(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if known, ok := errors.AsType[*core.Error](err); ok {
		return known
	}
	if lost, ok := errors.AsType[*net.OpError](err); ok {
		return invalid("the download of the image was cut off (%v); try again", lost.Err)
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return invalid("the image is truncated; save or send it again")
	}
	return invalid("the image is damaged (%.200s); save or send it again", err.Error())
}
