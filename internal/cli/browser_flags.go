package cli

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"cubby/client"
)

func addBrowserFlags(cmd *cobra.Command, into *client.BrowserSettings) {
	flags := cmd.Flags()
	flags.Var((*nonEmpty)(&into.Timezone), "timezone", "the browser's time `ZONE`, such as Europe/Berlin (default: UTC)")
	flags.Var((*nonEmpty)(&into.Locale), "locale", "the browser's `LOCALE`, such as de-DE (default: en-US)")
	flags.Var(viewportFlag{into}, "viewport", "the size of the browser's pages, such as 1280x720")
}

type viewportFlag struct{ of *client.BrowserSettings }

func (v viewportFlag) Type() string   { return "WxH" }
func (v viewportFlag) String() string { return formatViewport(v.of.Viewport) }

func (v viewportFlag) Set(text string) error {
	w, h, _ := strings.Cut(strings.ToLower(text), "x")
	width, badWidth := strconv.Atoi(w)
	height, badHeight := strconv.Atoi(h)
	if badWidth != nil || badHeight != nil || min(width, height) < 100 || max(width, height) > 7680 {
		return errors.New("use a width and a height of 100 to 7680 pixels, such as 1280x720")
	}
	v.of.Viewport = &client.Viewport{Width: width, Height: height}
	return nil
}

func formatViewport(v *client.Viewport) string {
	if v == nil {
		return ""
	}
	return fmt.Sprintf("%dx%d", v.Width, v.Height)
}

func browserColumns[T any](of func(T) client.BrowserSettings) []column[T] {
	return []column[T]{
		{"timezone", func(item T) any { return of(item).Timezone }},
		{"locale", func(item T) any { return of(item).Locale }},
		{"viewport", func(item T) any { return formatViewport(of(item).Viewport) }},
	}
}
