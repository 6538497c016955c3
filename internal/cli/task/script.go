package task

import (
	"context"
	"fmt"
	"path"

	"cubby/internal/cli/interrupt"
	"cubby/internal/cli/script"
	"cubby/internal/cli/transfer"
)

// LoadScript reads a task's script. It returns when ctx ends, even if the file is a pipe that never does.
func LoadScript(ctx context.Context, file string) (*script.Script, error) {
	loaded, err := interrupt.Call(ctx, func() (*script.Script, error) { return script.Load(file) })
	if err != nil {
		return nil, err
	}
	if path.Join(transfer.Workspace, loaded.Name) == transfer.OutDir {
		return nil, fmt.Errorf("the script would take the place of %s; rename it", transfer.OutDir)
	}
	return loaded, nil
}
