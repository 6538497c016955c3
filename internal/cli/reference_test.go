package cli

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"cubby/internal/cli/stdio"
)

const referencePath = "../../docs/reference/cli.md"

const referenceIntro = `# Command-line reference

<!-- Generated from the commands' help texts by: make docs -->

This page lists every command and flag. ~cubby COMMAND --help~ prints the same text.

- Standard output carries only what you asked for. Progress, warnings and errors go to standard error.
- The exit code is 0 for success and 1 for failure, unless a command says otherwise. After a signal it is 128 plus the
  signal's number.
- A command that takes several ids or names continues after a failure, and then exits with 1.
- A ~DURATION~ is a number of seconds, or has a unit: ~90~, ~90s~, ~5m~, ~1h~.
- A ~HOST~ in a network flag is written like ~shop.example~, ~*.cdn.example~ or ~api.example:8443~. Commas separate
  several hosts.
- A ~SNAPSHOT~ is a snapshot's id or name.
`

var update = flag.Bool("update", false, "rewrite "+referencePath)

func TestReference(t *testing.T) {
	want := renderReference(newRootCommand(&app{Streams: &stdio.Streams{}}))
	if *update {
		if err := os.WriteFile(referencePath, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	got, err := os.ReadFile(referencePath)
	if err != nil {
		t.Fatal(err)
	}
	if string(got) != want {
		t.Errorf("%s is out of date; run: make docs", referencePath)
	}
}

func renderReference(root *cobra.Command) string {
	var page strings.Builder
	page.WriteString(strings.ReplaceAll(referenceIntro, "~", "`"))
	page.WriteString("\n| Command | Purpose |\n|---|---|\n")
	for _, cmd := range root.Commands() {
		fmt.Fprintf(&page, "| [`%s`](#cubby-%[1]s) | %s |\n", cmd.Name(), markdown(cmd.Short))
	}
	page.WriteString("\n## Global flags\n\nEvery command takes these flags, and `-h` or `--help`. " +
		"`cubby completion SHELL` prints a completion script for bash, fish, powershell or zsh.\n")
	renderFlags(&page, root.PersistentFlags())
	for _, cmd := range root.Commands() {
		renderCommand(&page, cmd, "##")
	}
	return page.String()
}

func renderCommand(page *strings.Builder, cmd *cobra.Command, heading string) {
	fmt.Fprintf(page, "\n%s %s\n\n", heading, cmd.CommandPath())
	if !cmd.HasSubCommands() {
		fmt.Fprintf(page, "`%s %s`\n\n", cmd.Parent().CommandPath(), cmd.Use)
	}
	page.WriteString(markdown(cmp.Or(cmd.Long, cmd.Short+".")) + "\n")
	if len(cmd.Aliases) > 0 {
		fmt.Fprintf(page, "\nAlias: `%s`.\n", strings.Join(cmd.Aliases, "`, `"))
	}
	if cmd.Example != "" {
		fmt.Fprintf(page, "\n```sh%s\n```\n", strings.ReplaceAll("\n"+cmd.Example, "\n  ", "\n"))
	}
	renderFlags(page, cmd.LocalNonPersistentFlags())
	for _, child := range cmd.Commands() {
		renderCommand(page, child, heading+"#")
	}
}

func renderFlags(page *strings.Builder, flags *pflag.FlagSet) {
	if !flags.HasAvailableFlags() {
		return
	}
	page.WriteString("\n| Flag | Meaning |\n|---|---|\n")
	flags.VisitAll(func(f *pflag.Flag) {
		if f.Hidden {
			return
		}
		argument, usage := pflag.UnquoteUsage(f)
		name := strings.TrimSpace("--" + f.Name + " " + argument)
		if f.Shorthand != "" {
			name = "-" + f.Shorthand + ", " + name
		}
		if !slices.Contains([]string{"", "0", "false", "[]"}, f.DefValue) {
			usage += " (default: " + f.DefValue + ")"
		}
		fmt.Fprintf(page, "| `%s` | %s |\n", name, strings.ReplaceAll(markdown(usage), "|", `\|`))
	})
}

// codeInHelp matches what a help text would have as code: a quoted command, a flag, a variable or a placeholder.
var codeInHelp = regexp.MustCompile(`"cubby [^"]*"|\B--[a-z][a-z-]*(=false)?|\bCUBBY_[A-Z_]+|\{\w*\}|~/[\w./]+`)

func markdown(help string) string {
	return codeInHelp.ReplaceAllStringFunc(help, func(code string) string { return "`" + strings.Trim(code, `"`) + "`" })
}
