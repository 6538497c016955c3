//go:build unix

package browser

import (
	"testing"

	"cubby/e2e/fixture/chromium"
)

func startChromium(t *testing.T) *Browser {
	t.Helper()
	return &Browser{root: chromium.Start(t), Close: func() {}}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
