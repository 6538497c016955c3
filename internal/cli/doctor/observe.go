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
	leaveMarks = "touch /workspace/mark; sleep 600 >/dev/null 2>&1 & "
)

type observation struct {
	kernel   string
	bootIDs  [2]string
	bootMS   [2]int64
	shared   bool
	wakeMS   int64
	notSaved error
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
	seen.wakeMS, seen.notSaved = sleepAndWake(ctx, c, created[0])
	return seen, nil
}

func sleepAndWake(ctx context.Context, c *client.Client, id string) (int64, error) {
	if _, err := c.Hibernate(ctx, id, client.HibernateRequest{Reason: "cubby doctor is trying a save"}); err != nil {
		return 0, err
	}
	woken, err := c.Wake(ctx, id)
	if err != nil {
		return 0, err
	}
	result, err := c.Exec(ctx, id, client.ExecRequest{Cmd: "test -e /workspace/mark && pgrep -x sleep", TimeoutSeconds: 60})
	if err == nil && result.ExitCode != 0 {
		err = errors.New("it woke without its file or its process")
	}
	return woken.BootMS, err
}
