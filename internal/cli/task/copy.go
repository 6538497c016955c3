package task

import (
	"bytes"
	"context"
	"fmt"
	"path"

	"cubby/client"
	"cubby/internal/cli/readable"
	"cubby/internal/cli/stdio"
	"cubby/internal/cli/transfer"
)

// NewCopier returns a copier that warns of the first few paths that it leaves out.
func NewCopier(streams *stdio.Streams, c *client.Client, sandboxID string, maxCopyMB uint32) *transfer.Copier {
	warnings := 0
	warn := func(path, why string) {
		warnings++
		switch {
		case warnings <= readable.MaxListed:
			streams.Warn("left out %s: %s", path, why)
		case warnings == readable.MaxListed+1:
			streams.Warn("left out more, which are not listed")
		}
	}
	return &transfer.Copier{Client: c, SandboxID: sandboxID, MaxBytes: int64(maxCopyMB) << 20, Warn: warn}
}

func (t *Task) copyIn(ctx context.Context, copier *transfer.Copier) (transfer.Digests, error) {
	sent := transfer.Digests{}
	for _, file := range t.Inputs {
		if err := copier.Upload(ctx, file.Local, file.Guest, sent); err != nil {
			return nil, err
		}
	}
	// The script goes last, so that a copy in an input folder does not replace the one with normalised line ends.
	target := path.Join(transfer.Workspace, t.Script.Name)
	if err := copier.Send(ctx, bytes.NewReader(t.Script.Content), target, 0o755, sent); err != nil {
		return nil, err
	}
	return sent, copier.Client.MakeDir(ctx, copier.SandboxID, transfer.OutDir)
}

func (t *Task) copyOut(
	ctx context.Context, streams *stdio.Streams, copier *transfer.Copier, baseline *transfer.Baseline,
) error {
	ctx, cancel := context.WithTimeout(ctx, copyOutTimeout)
	defer cancel()
	err := copier.DownloadResults(ctx, baseline, t.OutDir)
	if names := copier.Copied; len(names) > 0 {
		streams.Note("copied to %s: %s (%s)", t.OutDir, readable.List(names, ", "), readable.Bytes(copier.Bytes))
	}
	if err != nil {
		return fmt.Errorf("copy the results out: %w", err)
	}
	return nil
}
