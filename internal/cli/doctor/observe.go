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

// observation is what the two probe sandboxes have shown.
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
		request := client.CreateRequest{Template: template, TTLSeconds: 60, Network: &client.Network{Allow: []string{}}}
		sandbox, err := c.CreateSandbox(ctx, request)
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
		seen.kernel, seen.bootIDs[i], seen.shared = words[0], words[1], words[2] == "marked"
		seen.bootMS[i] = sandbox.BootMS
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
	probe := client.ExecRequest{Cmd: "test -e /workspace/mark && pgrep -x sleep", TimeoutSeconds: 60}
	result, err := c.Exec(ctx, id, probe)
	if err != nil {
		return 0, err
	}
	if result.ExitCode != 0 {
		return 0, errors.New("it woke without its file or its process")
	}
	return woken.BootMS, nil
}
