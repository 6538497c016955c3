package drive

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"math"

	"github.com/chromedp/cdproto/cdp"
	cdpio "github.com/chromedp/cdproto/io"
	cdppage "github.com/chromedp/cdproto/page"

	"cubby/client"
	"cubby/internal/browser"
	"cubby/internal/browser/cdpcall"
)

const (
	// maxPictureSide and maxPicturePixels limit a screenshot to what the browser can draw in a small guest.
	maxPictureSide   = 16384
	maxPicturePixels = 32 << 20
	maxPDFBytes      = 64 << 20
	pdfChunkBytes    = 1 << 20
)

var (
	pictureMagic = map[string]string{"png": "\x89PNG\r\n\x1a\n", "jpeg": "\xff\xd8\xff"}
	paperInches  = map[string]struct{ width, height float64 }{"a4": {8.27, 11.69}, "letter": {8.5, 11}}
)

// area is a rectangle of a page, in CSS pixels.
type area struct{ X, Y, Width, Height float64 }

// layoutMetrics is the part of Page.getLayoutMetrics's result that a screenshot needs.
type layoutMetrics struct {
	CSSContentSize    area
	CSSLayoutViewport struct{ PageX, PageY, ClientWidth, ClientHeight float64 }
}

var getLayoutMetrics = cdpcall.Returning[layoutMetrics](cdppage.GetLayoutMetrics)

// capture brings a tab to the front, and runs work that neither waits for the page nor reports on it.
func (s Sandbox) capture(ctx context.Context, tabID string, work func(*tab) error) error {
	return s.withTab(ctx, client.InTab{Tab: tabID}, openNever, func(t *tab) error {
		t.activate()
		if err := work(t); err != nil {
			return t.explain(err)
		}
		return nil
	})
}

// Screenshot returns a picture of a tab, and the picture's media type.
func (s Sandbox) Screenshot(
	ctx context.Context, options client.ScreenshotOptions,
) (picture []byte, mediaType string, err error) {
	if options.FullPage && options.Selector != "" {
		return nil, "", invalid("give full_page or selector, not both")
	}
	format := cmp.Or(options.Format, "png")
	err = s.capture(ctx, options.Tab, func(t *tab) error {
		params := cdppage.CaptureScreenshotParams{
			Format:           cdppage.CaptureScreenshotFormat(format),
			OptimizeForSpeed: new(true),
		}
		if options.FullPage || options.Selector != "" {
			if err := t.clipTo(options.Selector, &params); err != nil {
				return err
			}
		}
		shot, err := cdpcall.Call(t.ctx, t, cdppage.CaptureScreenshot, params)
		// The quick encoder makes a larger PNG, so the slow one may still fit.
		if browser.IsTooLarge(err) && format == "png" {
			params.OptimizeForSpeed = nil
			shot, err = cdpcall.Call(t.ctx, t, cdppage.CaptureScreenshot, params)
		}
		switch {
		case browser.IsTooLarge(err):
			return tooLarge("the picture is over 12 MiB; ask for a jpeg, or for a part of the page")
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

// clipTo sets a screenshot's parameters to show an element, or the whole page if the selector is empty.
func (t *tab) clipTo(selector string, params *cdppage.CaptureScreenshotParams) error {
	metrics, err := cdpcall.Call(t.ctx, t, getLayoutMetrics, cdp.Empty{})
	if err != nil {
		return err
	}
	shown := metrics.CSSContentSize
	if selector != "" {
		shown, err = t.measure(selector)
		if err != nil {
			return err
		}
		// Measuring may have scrolled the page.
		metrics, err = cdpcall.Call(t.ctx, t, getLayoutMetrics, cdp.Empty{})
		if err != nil {
			return err
		}
	}
	width, height := math.Ceil(shown.Width), math.Ceil(shown.Height)
	if max(width, height) > maxPictureSide || width*height > maxPicturePixels {
		return tooLarge("that is %.0f by %.0f pixels, and a picture has at most %d a side and %d million in all; "+
			"ask for the viewport, an element or a PDF", width, height, maxPictureSide, maxPicturePixels/1_000_000)
	}
	view := metrics.CSSLayoutViewport
	isInView := shown.X >= view.PageX && shown.X+shown.Width <= view.PageX+view.ClientWidth &&
		shown.Y >= view.PageY && shown.Y+shown.Height <= view.PageY+view.ClientHeight
	params.Clip = &cdppage.Viewport{X: shown.X, Y: shown.Y, Width: width, Height: height, Scale: 1}
	params.CaptureBeyondViewport = new(!isInView)
	return nil
}

// measure returns the area of the element that matches a selector.
func (t *tab) measure(selector string) (area, error) {
	found, err := t.find(client.Element{Selector: selector})
	if err != nil {
		return area{}, err
	}
	var measured *area
	if err := found.run(t.ctx, elementScript, &measured, "measure", found); err != nil {
		return area{}, err
	}
	if measured == nil {
		return area{}, pageFailed("the element that matches %.200q is not visible", selector)
	}
	return *measured, nil
}

// PDF returns a tab as it would be printed.
func (s Sandbox) PDF(ctx context.Context, options client.PDFOptions) (document []byte, err error) {
	paper := paperInches[cmp.Or(options.Paper, "a4")]
	err = s.capture(ctx, options.Tab, func(t *tab) error {
		printed, err := cdpcall.Call(t.ctx, t, cdppage.PrintToPDF, cdppage.PrintToPDFParams{
			PaperWidth:      paper.width,
			PaperHeight:     paper.height,
			Landscape:       new(options.Landscape),
			PrintBackground: new(true),
			TransferMode:    cdppage.PrintToPDFTransferModeReturnAsStream,
		})
		if err != nil {
			return err
		}
		document, err = t.readPDF(printed.Stream)
		if err != nil {
			return err
		}
		if !bytes.HasPrefix(document, []byte("%PDF-")) {
			return pageFailed("the browser gave no PDF of the page; try again")
		}
		return nil
	})
	return document, err
}

// streamChunk is the result of IO.read. cdproto's own type takes the data for base64, which it need not be.
type streamChunk struct {
	Data               string
	Base64Encoded, EOF bool
}

func (t *tab) readPDF(stream cdpio.StreamHandle) (content []byte, err error) {
	read := cdpcall.Returning[streamChunk](cdpio.Read)
	for {
		chunk, err := cdpcall.Call(t.ctx, t, read, cdpio.ReadParams{Handle: stream, Size: pdfChunkBytes})
		if err != nil {
			return nil, err
		}
		data := []byte(chunk.Data)
		if chunk.Base64Encoded {
			data, err = base64.StdEncoding.DecodeString(chunk.Data)
			if err != nil {
				return nil, err
			}
		}
		if len(content)+len(data) > maxPDFBytes {
			return nil, tooLarge(
				"the PDF is over %d MiB; print it to a file in the sandbox, with a script", maxPDFBytes>>20)
		}
		if err := t.Reserve(len(data)); err != nil {
			return nil, err
		}
		content = append(content, data...)
		if chunk.EOF {
			return content, nil
		}
	}
}
