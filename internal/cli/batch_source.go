package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/htmlindex"

	"cubby/internal/cli/rows"
)

const (
	maxTasks = rows.MaxRows
	// maxCommandBytes is the API's limit.
	maxCommandBytes = 131_000
	// taskTag is the metadata key that gives a sandbox's task's number.
	taskTag = "cubby.task"
)

// placeholder matches {}, {name}, and either in doubled braces. JSON, with its quotes, does not match.
var placeholder = regexp.MustCompile(`\{\{[^{}"']*\}\}|\{[^{}"']*\}`)

// batchTask is a task, and where it came from.
type batchTask struct {
	task
	file string
	// row is nil unless there is an input.
	row *rows.Row
}

// batchSource is the flags that say which tasks there are.
type batchSource struct {
	input            nonEmpty
	count            positive
	options          rows.Options
	header, noHeader bool
}

func (s *batchSource) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.VarP(&s.input, "input", "i", "run a task for each row of `FILE`; - is standard input")
	flags.Var(&s.count, "count", "run the script `N` times")
	flags.Func("format", "the input's `FORMAT`: lines, csv, tsv, json or jsonl (default: by its name)", func(text string) error {
		format := rows.Format(strings.ToLower(text))
		if format != rows.Lines && rows.FormatOf("."+text) != format || text == "" {
			return errors.New("use lines, csv, tsv, json or jsonl")
		}
		s.options.Format = format
		return nil
	})
	flags.Func("delimiter", "the `CHARACTER` between the input's fields (default: as in its header)", func(text string) error {
		if text == `\t` || text == "tab" {
			text = "\t"
		}
		if len(text) != 1 || !strings.Contains(",;\t|:^~ ", text) {
			return errors.New("use one of , ; | : ^ ~ or a space, or the word tab")
		}
		s.options.Delimiter = rune(text[0])
		return nil
	})
	flags.BoolVar(&s.header, "header", false, "the table's first row names its columns (default: if it plainly does)")
	flags.BoolVar(&s.noHeader, "no-header", false, "the table's first row is a task, and its columns are {1}, {2} and so on")
	flags.Func("totals", "`skip` the table's rows that look like totals, or run them (default: refuse the table)", func(text string) error {
		s.options.Totals = rows.Totals(text)
		if s.options.Totals != rows.SkipTotals && s.options.Totals != rows.RunTotals {
			return errors.New("use skip or run")
		}
		return nil
	})
	flags.Func("encoding", "the input's `ENCODING`, such as windows-1252 (default: UTF-8)", func(text string) error {
		found, err := htmlindex.Get(text)
		if err != nil {
			return errors.New("use a name such as windows-1252, windows-1251, shift_jis, gbk or utf-16le")
		}
		s.options.Encoding = found
		return nil
	})
}

// readOptions returns the options that the flags and the input's name give.
func (s *batchSource) readOptions() rows.Options {
	opts := s.options
	opts.Format = cmp.Or(opts.Format, rows.FormatOf(string(s.input)))
	switch {
	case s.header:
		opts.Header = rows.HasHeader
	case s.noHeader:
		opts.Header = rows.NoHeader
	}
	return opts
}

func (s *batchSource) check(scripts []string) error {
	opts := s.readOptions()
	switch {
	case len(scripts) == 0:
		return errors.New("name a script before --")
	case s.input != "" && s.count > 0:
		return errors.New("--input and --count contradict each other; drop one")
	case len(scripts) > 1 && (s.input != "" || s.count > 0):
		return fmt.Errorf("--input and --count take one script; if %q is an argument for it, put -- before it", scripts[1])
	case s.input == "" && (opts.Format != "" || opts.Encoding != nil || opts.HasTableOption()):
		return errors.New("--format, --encoding, --delimiter, --header, --no-header and --totals need --input")
	case s.header && s.noHeader:
		return errors.New("--header and --no-header contradict each other; drop one")
	case opts.HasTableOption() && !slices.Contains([]rows.Format{"", rows.CSV, rows.TSV}, opts.Format):
		return errors.New("--delimiter, --header, --no-header and --totals are for csv and tsv; drop them, or give --format csv")
	case max(len(scripts), int(s.count)) > maxTasks:
		return fmt.Errorf("a batch has at most %d tasks; split it", maxTasks)
	}
	return nil
}

// tasks returns at least one, each a copy of model with a script of its own.
func (s *batchSource) tasks(ctx context.Context, app *app, model task, scripts []string) (tasks []batchTask, err error) {
	for _, file := range scripts {
		if model.script, err = loadScript(ctx, file); err != nil {
			return nil, err
		}
		tasks = append(tasks, batchTask{task: model, file: file})
	}
	var input []rows.Row
	if s.input != "" {
		if input, err = interruptibly(ctx, func() ([]rows.Row, error) { return s.read(app, model.args) }); err != nil {
			return nil, fmt.Errorf("%s: %w", s.name(), err)
		}
	}
	tasks = slices.Repeat(tasks, max(1, len(input), int(s.count)))
	for i := range tasks {
		t, number := &tasks[i], strconv.Itoa(i+1)
		t.env = map[string]string{"CUBBY_TASK": number, "CUBBY_TASK_COUNT": strconv.Itoa(len(tasks))}
		t.request.Metadata = map[string]string{taskTag: number}
		if input == nil {
			continue
		}
		if err := t.take(&input[i]); err != nil {
			return nil, fmt.Errorf("%s: line %d: %w", s.name(), input[i].Line, err)
		}
	}
	return tasks, nil
}

func (s *batchSource) name() string {
	if s.input == "-" {
		return "standard input"
	}
	return string(s.input)
}

func (s *batchSource) read(app *app, args []string) ([]rows.Row, error) {
	opts := s.readOptions()
	opts.Warn = func(message string) { app.warn("%s: %s", s.name(), message) }
	for _, arg := range args {
		for _, match := range placeholder.FindAllString(arg, -1) {
			opts.UsedNames = append(opts.UsedNames, match[1:len(match)-1])
		}
	}
	if s.input == "-" {
		return rows.Read(app.stdin, opts)
	}
	file, err := os.Open(string(s.input))
	if err != nil {
		return nil, errors.Unwrap(err) // the caller names the file
	}
	defer file.Close()
	return rows.Read(file, opts)
}

// take gives the task a row, in its variables and in its arguments' placeholders.
func (t *batchTask) take(row *rows.Row) (err error) {
	t.row, t.env["CUBBY_INPUT"] = row, row.Text
	for _, field := range row.Fields {
		if name := field.Variable(); name != "" {
			t.env["CUBBY_INPUT_"+name] = field.Value
		}
	}
	t.args = slices.Clone(t.args)
	for i, arg := range t.args {
		t.args[i] = placeholder.ReplaceAllStringFunc(arg, func(match string) string {
			value, missing := fill(match[1:len(match)-1], row)
			err = cmp.Or(err, missing)
			return value
		})
	}
	if err == nil && len(t.command()) > maxCommandBytes {
		return errors.New("this row makes the script's arguments too long; have it read CUBBY_INPUT instead")
	}
	return err
}

func fill(name string, row *rows.Row) (string, error) {
	switch {
	case name == "":
		return row.Text, nil
	case name[0] == '{':
		return name, nil
	}
	var names, inOtherCase []string
	for _, field := range row.Fields {
		if field.Name == name {
			return field.Value, nil
		}
		if strings.EqualFold(field.Name, name) {
			inOtherCase = append(inOtherCase, field.Value)
		}
		names = append(names, field.Name)
	}
	if len(inOtherCase) == 1 {
		return inOtherCase[0], nil
	}
	return "", fmt.Errorf("an argument has {%s}, but this row's fields are: %.200s; {} is the whole row, and {{%[1]s}} is just that text",
		name, cmp.Or(strings.Join(names, ", "), "none"))
}
