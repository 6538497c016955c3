package drive

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"math"

	"cubby/client"
	"cubby/internal/browser"
	"cubby/internal/core"
	"cubby/internal/guest/proto/devtools"
)

const (
	// maxPictureSide and maxPicturePixels keep a picture within what the browser can draw in a small guest.
	maxPictureSide   = 16384
	maxPicturePixels = 32 << 20
	maxPDFBytes      = 64 << 20
	pdfChunkBytes    = 1 << 20
)

var (
	pictureMagic = map[string]string{"png": "\x89PNG\r\n\x1a\n", "jpeg": "\xff\xd8\xff"}
	paperInches  = map[string][2]float64{"a4": {8.27, 11.69}, "letter": {8.5, 11}}
)

type area struct{ X, Y, Width, Height float64 }

// Screenshot returns a picture, and its media type.
func (s Sandbox) Screenshot(ctx context.Context, options client.ScreenshotOptions) (picture []byte, mediaType string, err error) {
	if options.FullPage && options.Selector != "" {
		return nil, "", invalid("give full_page or selector, not both")
	}
	format := cmp.Or(options.Format, "png")
	_, err = s.acting(ctx, client.InTab{Tab: options.Tab}, func(t *tab) error {
		params := devtools.Params{"format": format}
		if options.FullPage || options.Selector != "" {
			if err := t.frameShot(options.Selector, params); err != nil {
				return err
			}
		}
		var shot struct{ Data []byte }
		switch err := t.Ask(t.ctx, "Page.captureScreenshot", params, &shot); {
		case browser.IsTooLarge(err):
			return core.Errorf(core.CodeTooLarge, "the picture is over 12 MiB; ask for a jpeg, or for a part of the page")
		case err != nil:
			return err
		case !bytes.HasPrefix(shot.Data, []byte(pictureMagic[format])):
			return pageFailed("the browser gave no picture of the page; try again")
		}
		picture = shot.Data
		return s.Reserve(len(picture))
	})
	return picture, "image/" + format, err
}

// frameShot has a screenshot show an element, or with no selector the whole page.
func (t *tab) frameShot(selector string, params devtools.Params) error {
	var metrics struct {
		CSSContentSize    area
		CSSLayoutViewport struct{ PageX, PageY, ClientWidth, ClientHeight float64 }
	}
	if err := t.Ask(t.ctx, "Page.getLayoutMetrics", nil, &metrics); err != nil {
		return err
	}
	shown := new(metrics.CSSContentSize) // a copy, since the metrics are read again
	if selector != "" {
		found, err := t.find(client.Element{Selector: selector})
		if err == nil {
			err = found.run(t.ctx, elementScript, &shown, "measure", found)
		}
		if err == nil {
			err = t.Ask(t.ctx, "Page.getLayoutMetrics", nil, &metrics)
		}
		if err != nil {
			return err
		}
		if shown == nil {
			return pageFailed("the element that matches %.200q is not visible", selector)
		}
	}
	width, height := math.Ceil(shown.Width), math.Ceil(shown.Height)
	if max(width, height) > maxPictureSide || width*height > maxPicturePixels {
		return core.Errorf(core.CodeTooLarge, "that is %.0f by %.0f pixels, and a picture has at most %d a side and %d million in all; ask for the viewport, an element or a PDF",
			width, height, maxPictureSide, maxPicturePixels/1_000_000)
	}
	view := metrics.CSSLayoutViewport
	params["clip"] = devtools.Params{"x": shown.X, "y": shown.Y, "width": width, "height": height, "scale": 1}
	params["captureBeyondViewport"] = shown.X < view.PageX || shown.Y < view.PageY ||
		shown.X+shown.Width > view.PageX+view.ClientWidth || shown.Y+shown.Height > view.PageY+view.ClientHeight
	return nil
}

// PDF returns a tab as it would be printed.
func (s Sandbox) PDF(ctx context.Context, options client.PDFOptions) (document []byte, err error) {
	paper := paperInches[cmp.Or(options.Paper, "a4")]
	_, err = s.acting(ctx, client.InTab{Tab: options.Tab}, func(t *tab) error {
		var printed struct{ Stream string }
		err := t.Ask(t.ctx, "Page.printToPDF", devtools.Params{
			"paperWidth": paper[0], "paperHeight": paper[1], "landscape": options.Landscape, "printBackground": true, "transferMode": "ReturnAsStream",
		}, &printed)
		if err == nil {
			document, err = t.readStream(printed.Stream)
		}
		if err == nil && !bytes.HasPrefix(document, []byte("%PDF-")) {
			return pageFailed("the browser gave no PDF of the page; try again")
		}
		return err
	})
	return document, err
}

func (t *tab) readStream(handle string) (content []byte, err error) {
	for {
		var chunk struct {
			Data               string
			Base64Encoded, EOF bool
		}
		if err := t.Ask(t.ctx, "IO.read", devtools.Params{"handle": handle, "size": pdfChunkBytes}, &chunk); err != nil {
			return nil, err
		}
		data := []byte(chunk.Data)
		if chunk.Base64Encoded {
			data, err = base64.StdEncoding.DecodeString(chunk.Data)
		}
		if len(content)+len(data) > maxPDFBytes {
			return nil, core.Errorf(core.CodeTooLarge, "the PDF is over %d MiB; print it to a file in the sandbox, with a script", maxPDFBytes>>20)
		}
		if err := cmp.Or(err, t.Reserve(len(data))); err != nil {
			return nil, err
		}
		if content = append(content, data...); chunk.EOF {
			return content, nil
		}
	}
}
