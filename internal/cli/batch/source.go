package batch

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

	"cubby/internal/cli/interrupt"
	"cubby/internal/cli/rows"
	"cubby/internal/cli/stdio"
	"cubby/internal/cli/task"
)

const (
	// MaxTasks is the most tasks that a batch can have.
	MaxTasks = rows.MaxRows
	// maxCommandBytes is the API's limit on a command.
	maxCommandBytes = 131_000
	// taskTag is the metadata key that holds the number of a sandbox's task.
	taskTag = "cubby.task"
)

// placeholder matches {}, {name}, and either in doubled braces. JSON, with its quotes, does not match.
var placeholder = regexp.MustCompile(`\{\{[^{}"']*\}\}|\{[^{}"']*\}`)

// Task is a task of a batch, with the script file and the row that it came from.
type Task struct {
	task.Task
	file string
	// row is nil if the batch has no input.
	row *rows.Row
}

// Source says which tasks a batch has: one for each script, one for each row of Input, or Count copies.
type Source struct {
	// Scripts must have exactly one file if Input or Count is set.
	Scripts []string
	// Input is the path of a file of rows, or "-" for standard input.
	Input   string
	Options rows.Options
	Count   int
}

// Tasks returns at least one task. Each is a copy of model with its own script, variables and arguments.
func (s Source) Tasks(ctx context.Context, streams *stdio.Streams, model task.Task) ([]Task, error) {
	var tasks []Task
	for _, file := range s.Scripts {
		loaded, err := task.LoadScript(ctx, file)
		if err != nil {
			return nil, err
		}
		model.Script = loaded
		tasks = append(tasks, Task{Task: model, file: file})
	}
	input, err := interrupt.Call(ctx, func() ([]rows.Row, error) { return s.readInput(streams, model.Args) })
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.inputName(), err)
	}
	tasks = slices.Repeat(tasks, max(1, len(input), s.Count))
	for i := range tasks {
		t := &tasks[i]
		number := strconv.Itoa(i + 1)
		t.Env = map[string]string{"CUBBY_TASK": number, "CUBBY_TASK_COUNT": strconv.Itoa(len(tasks))}
		t.Request.Metadata = map[string]string{taskTag: number}
		if input == nil {
			continue
		}
		if err := t.setRow(&input[i]); err != nil {
			return nil, fmt.Errorf("%s: line %d: %w", s.inputName(), input[i].Line, err)
		}
	}
	return tasks, nil
}

func (s Source) inputName() string {
	if s.Input == "-" {
		return "standard input"
	}
	return s.Input
}

// readInput returns the input's rows, or nil if there is no input. The placeholders in args help to find its header.
func (s Source) readInput(streams *stdio.Streams, args []string) ([]rows.Row, error) {
	if s.Input == "" {
		return nil, nil
	}
	opts := s.Options
	opts.Warn = func(message string) { streams.Warn("%s: %s", s.inputName(), message) }
	for _, arg := range args {
		for _, match := range placeholder.FindAllString(arg, -1) {
			opts.UsedNames = append(opts.UsedNames, match[1:len(match)-1])
		}
	}
	if s.Input == "-" {
		return rows.Read(streams.Stdin, opts)
	}
	file, err := os.Open(s.Input)
	if err != nil {
		return nil, errors.Unwrap(err) // the caller names the file
	}
	defer file.Close()
	return rows.Read(file, opts)
}

// setRow puts a row into the task's variables, and into the placeholders of its arguments.
func (t *Task) setRow(row *rows.Row) error {
	t.row = row
	t.Env["CUBBY_INPUT"] = row.Text
	for _, field := range row.Fields {
		if name := field.Variable(); name != "" {
			t.Env["CUBBY_INPUT_"+name] = field.Value
		}
	}
	var firstErr error
	t.Args = slices.Clone(t.Args)
	for i, arg := range t.Args {
		t.Args[i] = placeholder.ReplaceAllStringFunc(arg, func(match string) string {
			value, err := placeholderValue(match[1:len(match)-1], row)
			firstErr = cmp.Or(firstErr, err)
			return value
		})
	}
	if firstErr != nil {
		return firstErr
	}
	if len(t.Command()) > maxCommandBytes {
		return errors.New("this row makes the script's arguments too long; have it read CUBBY_INPUT instead")
	}
	return nil
}

// placeholderValue returns the text that replaces {name}. The name's case matters only if two fields differ in case.
func placeholderValue(name string, row *rows.Row) (string, error) {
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
	return "", fmt.Errorf("an argument has {%s}, but this row's fields are: %.200s; "+
		"{} is the whole row, and {{%[1]s}} is just that text", name, cmp.Or(strings.Join(names, ", "), "none"))
}
