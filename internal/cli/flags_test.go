package cli

import (
	"testing"

	"cubby/client"
	"cubby/internal/cli/task"
)

// FuzzFlagValues requires that a value is within its bounds, and is shown in a form that means the same.
func FuzzFlagValues(f *testing.F) {
	for _, seed := range []string{"90", "1h0m0.5s", "10h10m", "1e3", "-0", "1280X720", "+100x07680"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var first, again seconds
		if first.Set(text) == nil && (first < 0 || first > task.MaxSeconds || again.Set(first.String()) != nil || again != first) {
			t.Errorf("%q is %d seconds, and is shown as %s", text, first, &first)
		}
		var size, sizeAgain client.BrowserSettings
		if flag := (viewportFlag{&size}); flag.Set(text) == nil && (viewportFlag{&sizeAgain}.Set(flag.String()) != nil || *size.Viewport != *sizeAgain.Viewport) {
			t.Errorf("%q is shown as %s", text, flag)
		}
	})
}
