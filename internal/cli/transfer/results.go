package transfer

import (
	"context"
	"crypto/sha256"
	"errors"
	"path"

	"cubby/client"
)

// Where a task runs, and where it is asked to leave its results.
const (
	Workspace = "/workspace"
	OutDir    = Workspace + "/" + outName

	outName = "out"
)

// Baseline is the workspace as it was before a task ran.
type Baseline struct {
	files map[string]client.FileInfo
	sent  Digests
	// lastUpload is when the last input was written, by the guest's clock.
	lastUpload int64
}

func outsideResults(relative string) bool {
	name := path.Base(relative)
	return relative == outName || name == "__pycache__" || name == "node_modules"
}

// RecordBaseline lists the workspace. Call it after the inputs in sent have been uploaded.
func (c *Copier) RecordBaseline(ctx context.Context, sent Digests) (*Baseline, error) {
	before := &Baseline{files: map[string]client.FileInfo{}, sent: sent}
	all := walker{copier: c, top: Workspace, prune: outsideResults, quiet: true}
	all.visit = func(relative string, info client.FileInfo) error {
		before.files[relative] = info
		if _, input := sent[path.Join(Workspace, relative)]; input {
			before.lastUpload = max(before.lastUpload, info.MTime)
		}
		return nil
	}
	if err := all.walk(ctx, ""); err != nil {
		return nil, err
	}
	return before, nil
}

// DownloadResults copies everything under OutDir into localDir. If there is a baseline, it then copies every other
// file of the workspace that is new or has changed. It creates localDir only if there is something to put in it.
func (c *Copier) DownloadResults(ctx context.Context, before *Baseline, localDir string) error {
	to := &destination{dir: localDir}
	defer to.close()
	workspace, err := c.Client.ListDir(ctx, c.SandboxID, Workspace)
	if err != nil {
		return err
	}
	taken := map[string]bool{}
	out := walker{copier: c, top: OutDir, visit: func(relative string, info client.FileInfo) error {
		taken[relative] = true
		return c.fetch(ctx, path.Join(OutDir, relative), info, to, relative)
	}}
	// The workspace's listing shows whether the guest has replaced OutDir with a link.
	for _, info := range workspace.Entries {
		if info.Name != outName {
			continue
		}
		if isFolder(info) {
			err = out.walk(ctx, "")
		} else {
			err = c.fetch(ctx, OutDir, info, to, outName)
		}
		break
	}
	if err != nil || before == nil {
		return c.finish(err)
	}

	rest := walker{copier: c, top: Workspace, prune: outsideResults}
	rest.visit = func(relative string, info client.FileInfo) error {
		if isFolder(info) {
			return nil
		}
		if same, err := c.unchanged(ctx, before, relative, info); same || err != nil {
			return err
		}
		if taken[relative] {
			c.skip(path.Join(Workspace, relative), path.Join(OutDir, relative)+" takes its place")
			return nil
		}
		return c.fetch(ctx, path.Join(Workspace, relative), info, to, relative)
	}
	return c.finish(rest.walk(ctx, ""))
}

func (c *Copier) unchanged(ctx context.Context, before *Baseline, relative string, now client.FileInfo) (bool, error) {
	then, existed := before.files[relative]
	if !existed || then.Size != now.Size || isRegular(then) != isRegular(now) {
		return false, nil
	}
	guestPath := path.Join(Workspace, relative)
	digest, input := before.sent[guestPath]
	// Times are whole seconds, so an input rewritten in the second of its upload looks untouched.
	if !input || (then.MTime == now.MTime && now.MTime < before.lastUpload) {
		return then.MTime == now.MTime, nil
	}
	hash := sha256.New()
	_, err := c.read(ctx, guestPath, hash, now.Size)
	if errors.Is(err, errOverLimit) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	return [sha256.Size]byte(hash.Sum(nil)) == digest, nil
}
