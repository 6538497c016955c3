package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"image"
	"image/png"
	"strings"
)

// viewport is the default of both Playwright and a sandbox.
var viewport = image.Pt(1280, 720)

// verifyPicture fails unless a screenshot decodes, has the viewport's size, and is not blank.
func verifyPicture(data []byte) error {
	picture, err := png.Decode(bytes.NewReader(data))
	if err != nil {
		return fmt.Errorf("decode a screenshot: %w", err)
	}
	if size := picture.Bounds().Size(); size != viewport {
		return fmt.Errorf("a screenshot has the size %v, and not %v", size, viewport)
	}
	corner := picture.At(0, 0)
	for y := range viewport.Y {
		if picture.At(viewport.X/2, y) != corner {
			return nil
		}
	}
	return errors.New("a screenshot is blank")
}

// verifyLoggedIn fails unless the browser is on the site's page, as the user.
func (w website) verifyLoggedIn(ctx context.Context, reader actor) error {
	got, err := reader.do(ctx, request{Action: "read", Selector: w.account})
	if err != nil {
		return err
	}
	return w.verifyAccount(got.Text)
}

// verifyAccount fails unless the text of the site's account element shows that the user is logged in.
func (w website) verifyAccount(text string) error {
	if !strings.Contains(text, w.accountName) {
		return fmt.Errorf("the page is not logged in: %s has %q", w.account, text)
	}
	return nil
}
