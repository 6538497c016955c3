package mcp

import (
	"context"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// effect is what a tool may do. An MCP host uses it to decide when to ask its user for approval.
type effect int

const (
	looks        effect = iota // only reads the sandbox or its pages
	addsOnly                   // loads a page or creates a file
	changesSites               // acts on a site as the user, perhaps irreversibly
	discards                   // destroys something inside the sandbox
)

func describe(name, title string, does effect, description string) *sdk.Tool {
	return &sdk.Tool{Name: name, Title: title, Description: description, Annotations: &sdk.ToolAnnotations{
		Title:           title,
		ReadOnlyHint:    does == looks,
		IdempotentHint:  does == looks || does == discards,
		DestructiveHint: new(does == changesSites || does == discards),
		OpenWorldHint:   new(does != discards),
	}}
}

// add registers a tool that runs in the session's sandbox.
func add[Args any](server *sdk.Server, s *session, work func(context.Context, Args) (*reply, error), tool *sdk.Tool) {
	handler := func(ctx context.Context, from *sdk.CallToolRequest, args Args) (*sdk.CallToolResult, any, error) {
		call := func(ctx context.Context) (*reply, error) {
			return s.inSandbox(ctx, func(ctx context.Context) (*reply, error) { return work(ctx, args) })
		}
		answer := func(ctx context.Context, asked request) *sdk.CallToolResult { return s.runCall(ctx, asked, call) }
		return s.inTurn(ctx, from, answer), nil, nil
	}
	sdk.AddTool(server, tool, handler)
}

// addSessionTool registers a tool that has no arguments, needs no sandbox, and works while a call is unanswered.
func addSessionTool(server *sdk.Server, s *session, answer answerer, tool *sdk.Tool) {
	handler := func(ctx context.Context, from *sdk.CallToolRequest, _ struct{}) (*sdk.CallToolResult, any, error) {
		return s.inTurn(ctx, from, answer), nil, nil
	}
	sdk.AddTool(server, tool, handler)
}

func addTools(server *sdk.Server, s *session) {
	add(server, s, s.open, describe("open", "Open a page", addsOnly,
		"Load a URL, and wait for it to settle. Returns where it ended and the start of its snapshot. "+
			"The URL of a file starts a download."))
	add(server, s, s.read, describe("read", "Read the page", looks,
		"Get the page's text as Markdown, with its links and tables. The best way to read; it has no refs. "+
			"A long page comes in parts. "+
			"~~Text~~ is struck out, and a table cell with << or ^^ is merged with the one to its left or above it."))
	add(server, s, s.snapshot, describe("snapshot", "List the page's elements", looks,
		"Get the page's accessibility tree, with a ref for each element that click, type or upload can use. "+
			"Unlike an action's result, it has every link's address. A long one comes in parts."))
	add(server, s, s.click, describe("click", "Click", changesSites,
		"Click an element, and wait for the page to settle. Returns the page's new state, with any dialogs and downloads."))
	add(server, s, s.typeText, describe("type", "Type into a field", changesSites,
		"Replace a field's text, or choose a select's option by its label. "+
			"It fails if the field then holds something else. Returns the page's new state."))
	add(server, s, s.press, describe("press", "Press a key", changesSites,
		"Press a key in whatever has the focus; PageDown and End scroll. Returns the page's new state."))
	add(server, s, s.upload, describe("upload", "Choose files to upload", changesSites,
		"Give files that are in the sandbox to a file input. "+
			"Returns the page's new state; its form may still need to be sent."))
	add(server, s, s.tabs, describe("tabs", "List or close tabs", discards,
		"List the open tabs, after closing one if asked. To use another tab, pass its id as any tool's tab."))
	add(server, s, s.screenshot, describe("screenshot", "Take a screenshot", looks,
		"Get a picture of the page. Use it for layout, charts and images; read and snapshot are cheaper, and exact."))
	add(server, s, s.downloads, describe("downloads", "List downloads", looks,
		"List the files that the browser has downloaded, newest first."))
	fetch := "Wait for a download to end, and fetch it. " +
		"Text and small images are shown, long text in parts; other files are not."
	if s.OutDir != "" {
		add(server, s, s.download, describe("download", "Fetch and save a download", addsOnly,
			fetch+" It is also saved for the user, outside the sandbox."))
	} else {
		add(server, s, s.download, describe("download", "Fetch a download", looks, fetch))
	}
	if s.CheckShell != nil {
		add(server, s, s.run, describe("run", "Run a command", changesSites,
			"Run a bash command in the sandbox, as root, in /workspace, with the browser's network policy. "+
				"Returns its exit code and the two ends of its output."))
	}
	if s.CanAsk {
		addSessionTool(server, s, s.waitForApproval, describe(waitTool, "Wait for a person's approval", looks,
			"Wait for a person to decide a write that Cubby holds. Returns the result of the call that had to wait, "+
				"or says that it still waits; then call this again. It approves nothing."))
	}
	addSessionTool(server, s, s.restart, describe("restart", "Start afresh", discards,
		"Destroy the sandbox, with its tabs, cookies, files and downloads. "+
			"The next call starts a fresh one, as the operator set it up."))
}
