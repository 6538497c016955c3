package server

import (
	"fmt"
	"strconv"
	"strings"
)

// list is a flag that can be repeated, or can hold several comma-separated values.
type list struct {
	items *[]string
	// set is false while items holds the default.
	set bool
}

func (l *list) Type() string   { return "list" }
func (l *list) String() string { return strings.Join(*l.items, ",") }

func (l *list) Set(value string) error {
	l.add(value, func(item string) string { return item })
	return nil
}

// add converts and appends each of value's items. The first call replaces the default.
func (l *list) add(value string, convert func(string) string) {
	if !l.set {
		*l.items, l.set = nil, true
	}
	for item := range strings.SplitSeq(value, ",") {
		if item = strings.TrimSpace(item); item != "" {
			*l.items = append(*l.items, convert(item))
		}
	}
}

// count is a flag that takes a decimal number. The integer flag of pflag would read 010 as eight.
type count int

func (c *count) Type() string   { return "N" }
func (c *count) String() string { return strconv.Itoa(int(*c)) }

func (c *count) Set(value string) error {
	number, err := strconv.ParseUint(strings.TrimSpace(value), 10, 31)
	if err != nil {
		return fmt.Errorf("%.40q is not a whole number from 0 to 2147483647, without a unit", value)
	}
	*c = count(number)
	return nil
}
