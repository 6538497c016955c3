package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/htmlindex"

	"cubby/internal/cli/batch"
	"cubby/internal/cli/rows"
)

// batchSourceFlags say which tasks a batch has.
type batchSourceFlags struct {
	input            nonEmpty
	count            positive
	options          rows.Options
	header, noHeader bool
}

func (s *batchSourceFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.VarP(&s.input, "input", "i", "run a task for each row of `FILE`; - is standard input")
	flags.Var(&s.count, "count", "run the script `N` times")
	flags.Func("format", "the input's `FORMAT`: lines, csv, tsv, json or jsonl (default: from its name)", s.setFormat)
	flags.Func("delimiter", "the `CHARACTER` between the input's fields (default: detected)", s.setDelimiter)
	flags.BoolVar(&s.header, "header", false, "the table's first row names its columns (default: detected)")
	flags.BoolVar(&s.noHeader, "no-header", false,
		"the table's first row is a task, and its columns are {1}, {2} and so on")
	flags.Func("totals",
		"the `ACTION` for rows that look like totals: skip or run (default: refuse the table)", s.setTotals)
	flags.Func("encoding",
		"the input's `ENCODING`, such as shift_jis (default: UTF-8, or else Windows-1252)", s.setEncoding)
}

func (s *batchSourceFlags) setFormat(text string) error {
	format := rows.Format(strings.ToLower(text))
	if !slices.Contains([]rows.Format{rows.Lines, rows.CSV, rows.TSV, rows.JSON, rows.JSONLines}, format) {
		return errors.New("use lines, csv, tsv, json or jsonl")
	}
	s.options.Format = format
	return nil
}

func (s *batchSourceFlags) setDelimiter(text string) error {
	if text == `\t` || text == "tab" {
		text = "\t"
	}
	if len(text) != 1 || !strings.Contains(",;\t|:^~ ", text) {
		return errors.New("use one of , ; | : ^ ~ or a space, or the word tab")
	}
	s.options.Delimiter = rune(text[0])
	return nil
}

func (s *batchSourceFlags) setTotals(text string) error {
	s.options.Totals = rows.Totals(text)
	if s.options.Totals != rows.SkipTotals && s.options.Totals != rows.RunTotals {
		return errors.New("use skip or run")
	}
	return nil
}

func (s *batchSourceFlags) setEncoding(text string) error {
	found, err := htmlindex.Get(text)
	if err != nil {
		return errors.New("use a name such as windows-1252, windows-1251, shift_jis, gbk or utf-16le")
	}
	s.options.Encoding = found
	return nil
}

// readOptions returns the options that follow from the flags and the input's name.
func (s *batchSourceFlags) readOptions() rows.Options {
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

func (s *batchSourceFlags) validate(scripts []string) error {
	opts := s.readOptions()
	switch {
	case len(scripts) == 0:
		return errors.New("name a script before --")
	case s.input != "" && s.count > 0:
		return errors.New("--input and --count contradict each other; drop one")
	case len(scripts) > 1 && (s.input != "" || s.count > 0):
		return fmt.Errorf("--input and --count take one script; if %q is an argument for it, put -- before it",
			scripts[1])
	case s.input == "" && (opts.Format != "" || opts.Encoding != nil || opts.HasTableOption()):
		return errors.New("--format, --encoding, --delimiter, --header, --no-header and --totals need --input")
	case s.header && s.noHeader:
		return errors.New("--header and --no-header contradict each other; drop one")
	case opts.HasTableOption() && !slices.Contains([]rows.Format{"", rows.CSV, rows.TSV}, opts.Format):
		return errors.New("--delimiter, --header, --no-header and --totals are for csv and tsv; " +
			"drop them, or give --format csv")
	case max(len(scripts), int(s.count)) > batch.MaxTasks:
		return fmt.Errorf("a batch has at most %d tasks; split it", batch.MaxTasks)
	}
	return nil
}

func (s *batchSourceFlags) source(scripts []string) batch.Source {
	return batch.Source{Scripts: scripts, Input: string(s.input), Options: s.readOptions(), Count: int(s.count)}
}
