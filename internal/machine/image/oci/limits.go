package oci

import (
	"context"
	"fmt"
	"io"

	"cubby/internal/core"
)

// Limits on what an image can make the server hold or do.
const (
	maxLayers        = 256
	maxDocuments     = 256 // indexes, manifests and configs read to choose an image
	maxDocumentBytes = 4 << 20
	maxMembers       = 10_000   // files in an image archive
	maxArchiveBytes  = 16 << 30 // a compressed archive, once decompressed
	maxEntries       = 1_000_000
	maxNameMemory    = 256 << 20        // all paths and link targets together
	maxSteps         = 100 * maxEntries // path elements followed
)

// Limits of Linux and ext4.
const (
	maxNameBytes   = 255
	maxPathBytes   = 4095
	maxSymlinkHops = 40
	maxLinks       = 65_000
)

// budget is the remainder of a limit, and the error for exceeding the limit.
type budget struct {
	left     int64
	exceeded error
}

func newBudget(limit int64, format string, args ...any) *budget {
	return &budget{left: limit, exceeded: core.Errorf(core.CodeTooLarge, format, args...)}
}

func (b *budget) spend(amount int64) error {
	if amount > b.left {
		return b.exceeded
	}
	b.left -= amount
	return nil
}

// meter is a reader that counts bytes, and fails once its budget is spent or its context ends.
type meter struct {
	ctx    context.Context
	source io.Reader
	budget *budget
	count  int64
}

func (m *meter) Read(p []byte) (int, error) {
	if err := m.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := m.source.Read(p)
	m.count += int64(n)
	if err := m.budget.spend(int64(n)); err != nil {
		return 0, err
	}
	return n, err
}

func formatSize(bytes int64) string {
	if bytes < 1<<20 {
		return fmt.Sprintf("%d bytes", bytes)
	}
	return fmt.Sprintf("%d MiB", bytes>>20)
}
