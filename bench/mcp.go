package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// mcpSide is an MCP server, and what it has shown in each run of the task.
type mcpSide struct {
	start    func(context.Context) *exec.Cmd
	newTools func(*mcp.ClientSession) browserTools
	// shownBytes are for the task. listBytes are for the list of tools and the server's instructions.
	shownBytes, listBytes samples
}

// compareMCP has a scripted model do the site's task through `cubby mcp`, and through Playwright's MCP server.
// Both have their default settings.
func (t *trial) compareMCP(ctx context.Context) error {
	if err := t.useDefaultMaxAge(ctx); err != nil {
		return err
	}
	cubby := mcpSide{
		start:    func(ctx context.Context) *exec.Cmd { return t.server.cubby(ctx, "mcp", "--profile", t.fork.Profile) },
		newTools: func(session *mcp.ClientSession) browserTools { return &cubbyTools{session: session} },
	}
	local := mcpSide{
		start: t.playwrightMCP,
		newTools: func(session *mcp.ClientSession) browserTools {
			return &playwrightTools{session: session, dir: t.bare.dir}
		},
	}
	taken, err := inTurns(ctx, t.rounds, t.taskThrough(&cubby), t.taskThrough(&local))
	if err != nil {
		return err
	}
	t.add(row{name: "Ten steps through MCP: time", unit: "ms", cubby: taken[0], local: taken[1], goal: 0.5})
	// The first of each count is from the turn that only warmed the caches.
	t.add(row{
		name: "Ten steps through MCP: shown", unit: "B", cubby: cubby.shownBytes[1:], local: local.shownBytes[1:], goal: 0.5,
	})
	t.add(row{name: "MCP's list of tools", unit: "B", cubby: cubby.listBytes[1:], local: local.listBytes[1:]})
	return nil
}

func (t *trial) playwrightMCP(ctx context.Context) *exec.Cmd {
	// Chromium's own sandbox refuses to run as root.
	command := t.server.command(ctx, "node", inCheckout(playwrightMCP), "--headless", "--isolated", "--no-sandbox",
		"--executable-path", t.bare.program(), "--storage-state", t.savedCookies(),
		"--viewport-size", fmt.Sprintf("%dx%d", viewport.X, viewport.Y))
	// The server writes its snapshots below its working folder.
	command.Dir = t.bare.dir
	return command
}

// taskThrough times the task in a new session. That leaves out the server's own start, and includes the start of
// its browser, which the first step causes.
func (t *trial) taskThrough(s *mcpSide) measurement {
	return func(ctx context.Context) (milliseconds float64, err error) {
		command := s.start(ctx)
		var stderr strings.Builder
		command.Stderr = &stderr
		defer func() {
			if err != nil {
				fmt.Fprint(os.Stderr, &stderr)
			}
		}()
		host := mcp.NewClient(&mcp.Implementation{Name: "bench", Version: "1"}, nil)
		if err := t.server.awaitFullPool(ctx); err != nil {
			return 0, err
		}
		session, err := host.Connect(ctx, &mcp.CommandTransport{Command: command}, nil)
		if err != nil {
			return 0, fmt.Errorf("start an MCP server: %w", err)
		}
		defer func() { err = errors.Join(err, session.Close()) }()
		listBytes, err := measureToolList(ctx, session)
		if err != nil {
			return 0, err
		}
		agent := model{tools: s.newTools(session)}
		start := time.Now()
		for i, step := range append([]step{open(t.site.page, t.site.accountName)}, t.site.task...) {
			if err := agent.do(ctx, step); err != nil {
				return 0, fmt.Errorf("step %d through %s: %w", i+1, session.InitializeResult().ServerInfo.Name, err)
			}
		}
		s.shownBytes.add(float64(agent.shownBytes))
		s.listBytes.add(float64(listBytes))
		return millisecondsSince(start), nil
	}
}

func measureToolList(ctx context.Context, session *mcp.ClientSession) (int, error) {
	list, err := session.ListTools(ctx, nil)
	if err != nil {
		return 0, fmt.Errorf("list the tools: %w", err)
	}
	encoded, err := json.Marshal(list.Tools)
	return len(encoded) + len(session.InitializeResult().Instructions), err
}
