// Package readable formats sizes, durations and lists for people.
package readable

import (
	"fmt"
	"strings"
	"time"
)

// MaxListed is how many items a message names. It only counts the rest.
const MaxListed = 10

// List joins the first MaxListed items, and counts the rest.
func List(items []string, separator string) string {
	if len(items) <= MaxListed {
		return strings.Join(items, separator)
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:MaxListed], separator), len(items)-MaxListed)
}

// Seconds formats a number of seconds, such as "5m". Zero is "none".
func Seconds(n int) string {
	if n == 0 {
		return "none"
	}
	text := (time.Duration(n) * time.Second).String()
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(text)
}

// Millis formats a number of milliseconds, such as "250ms" or "1.3s".
func Millis(ms int64) string {
	duration := time.Duration(ms) * time.Millisecond
	if duration >= time.Second {
		duration = duration.Round(100 * time.Millisecond)
	}
	return duration.String()
}

// Bytes formats a size in binary units, such as "1.5 MiB".
func Bytes(n int64) string {
	if n < 1024 {
		return fmt.Sprintf("%d B", n)
	}
	size, units := float64(n)/1024, "KMGTPE"
	for ; size >= 1024; size /= 1024 {
		units = units[1:]
	}
	return fmt.Sprintf("%.1f %ciB", size, units[0])
}
