package doctor

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"cubby/client"
)

// The first sandbox leaves a file and a process, which the second must not find.
const (
	identify   = "uname -r; cat /proc/sys/kernel/random/boot_id; "
	findMarks  = "if [ -e /workspace/mark ] || pgrep -x sleep >/dev/null; then echo marked; else echo clean; fi"
	leaveMarks = "touch /workspace/mark; sleep 60 >/dev/null 2>&1 & "
)

type observation struct {
	kernel  string
	bootIDs [2]string
	bootMS  [2]int64
	shared  bool
}

func observe(ctx context.Context, c *client.Client, template string) (seen observation, err error) {
	var created []string
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 15*time.Second)
		defer cancel()
		for _, id := range created {
			err = errors.Join(err, c.DeleteSandbox(ctx, id))
		}
	}()
	for i, cmd := range []string{leaveMarks + identify + findMarks, identify + findMarks} {
		sandbox, err := c.CreateSandbox(ctx, client.CreateRequest{Template: template, TTLSeconds: 60, Network: &client.Network{Allow: []string{}}})
		if err != nil {
			return seen, err
		}
		created = append(created, sandbox.ID)
		result, err := c.Exec(ctx, sandbox.ID, client.ExecRequest{Cmd: cmd, TimeoutSeconds: 60})
		if err != nil {
			return seen, err
		}
		words := strings.Fields(result.Stdout)
		if len(words) != 3 || (words[2] != "marked" && (i == 0 || words[2] != "clean")) {
			return seen, fmt.Errorf("a probe in the sandbox failed: %.200q", result.Stdout+result.Stderr)
		}
		seen.kernel, seen.bootIDs[i], seen.bootMS[i], seen.shared = words[0], words[1], sandbox.BootMS, words[2] == "marked"
	}
	return seen, nil
}
