package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

type arguments = map[string]any

// callTool returns the text of a tool's reply.
func callTool(ctx context.Context, session *mcp.ClientSession, name string, given arguments) (string, error) {
	reply, err := session.CallTool(ctx, &mcp.CallToolParams{Name: name, Arguments: given})
	if err != nil {
		return "", fmt.Errorf("call %s: %w", name, err)
	}
	var text strings.Builder
	for _, content := range reply.Content {
		if part, ok := content.(*mcp.TextContent); ok {
			text.WriteString(part.Text)
		}
	}
	if reply.IsError {
		return "", fmt.Errorf("%s failed: %s", name, &text)
	}
	return text.String(), nil
}

// cubbyTools are the tools of `cubby mcp`, which gives a long snapshot in parts.
type cubbyTools struct {
	session *mcp.ClientSession
	// nextPart is the first part that has not been asked for since the last action, or 0 if there is none.
	nextPart int
}

func (c *cubbyTools) act(ctx context.Context, s step, ref string) (string, error) {
	c.nextPart = 1
	given := map[string]arguments{"open": {"url": s.text}, "click": {"ref": ref}, "type": {"ref": ref, "text": s.text}}
	return callTool(ctx, c.session, s.action, given[s.action])
}

func (c *cubbyTools) more(ctx context.Context) (string, error) {
	if c.nextPart == 0 {
		return "", nil
	}
	text, err := callTool(ctx, c.session, "snapshot", arguments{"part": c.nextPart})
	c.nextPart++
	if !strings.Contains(text, fmt.Sprint("part=", c.nextPart)) {
		c.nextPart = 0
	}
	return text, err
}

// playwrightTools are the tools of @playwright/mcp. The reply to an action only names a file with the snapshot.
type playwrightTools struct {
	session *mcp.ClientSession
	// dir is the server's working folder.
	dir string
	// unreadFile is the file that the last reply named, until the model has read it.
	unreadFile string
	// tookSnapshot is true if the model has asked for a snapshot since the last action.
	tookSnapshot bool
}

var snapshotLink = regexp.MustCompile(`\[Snapshot\]\((.+?)\)`)

func (p *playwrightTools) act(ctx context.Context, s step, ref string) (string, error) {
	names := map[string]string{"open": "browser_navigate", "click": "browser_click", "type": "browser_type"}
	given := map[string]arguments{
		"open": {"url": s.text}, "click": {"target": ref}, "type": {"target": ref, "text": s.text},
	}
	reply, err := callTool(ctx, p.session, names[s.action], given[s.action])
	p.tookSnapshot = false
	p.unreadFile = ""
	if link := snapshotLink.FindStringSubmatch(reply); link != nil {
		p.unreadFile = filepath.Join(p.dir, link[1])
	}
	return reply, err
}

func (p *playwrightTools) more(ctx context.Context) (string, error) {
	if p.unreadFile != "" {
		snapshot, err := os.ReadFile(p.unreadFile)
		p.unreadFile = ""
		if err != nil || len(snapshot) > 0 {
			return string(snapshot), err
		}
	}
	if p.tookSnapshot {
		return "", nil
	}
	p.tookSnapshot = true
	return callTool(ctx, p.session, "browser_snapshot", arguments{})
}
