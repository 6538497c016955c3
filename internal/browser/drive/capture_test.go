//go:build unix

package drive

import (
	"bytes"
	"image/png"
	"testing"

	cdppage "github.com/chromedp/cdproto/page"

	"cubby/internal/browser/cdpcall"
)

func TestCapture(t *testing.T) {
	in := startTab(t)
	in.Reserve = func(int) error { return nil }
	show(t, in, `<div id=box style="margin-top: 2000px; width: 40px; height: 30px; background: red"></div>`)

	t.Run("an element below the viewport", func(t *testing.T) {
		var params cdppage.CaptureScreenshotParams
		must(t, in.clipTo("#box", &params))
		shot, err := cdpcall.Call(in.ctx, in, cdppage.CaptureScreenshot, params)
		must(t, err)
		picture, err := png.Decode(bytes.NewReader(shot.Data))
		must(t, err)
		red, green, _, _ := picture.At(20, 15).RGBA()
		if size := picture.Bounds().Size(); size.X != 40 || size.Y != 30 || red != 0xffff || green != 0 {
			t.Errorf("the picture is %v, and its middle is %v", size, picture.At(20, 15))
		}
	})

	t.Run("a PDF", func(t *testing.T) {
		params := cdppage.PrintToPDFParams{TransferMode: cdppage.PrintToPDFTransferModeReturnAsStream}
		printed, err := cdpcall.Call(in.ctx, in, cdppage.PrintToPDF, params)
		must(t, err)
		document, err := in.readPDF(printed.Stream)
		must(t, err)
		if !bytes.HasPrefix(document, []byte("%PDF-")) || !bytes.Contains(document, []byte("%%EOF")) {
			t.Errorf("got %d bytes: %.20q", len(document), document)
		}
	})
}
