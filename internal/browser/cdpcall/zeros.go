package cdpcall

import (
	cdpinput "github.com/chromedp/cdproto/input"
	cdppage "github.com/chromedp/cdproto/page"
)

// withExplicitZeros returns parameters whose JSON includes the zero values that cdproto's tags would omit.
// Chromium does not always treat an omitted parameter as zero: it rejects a wheel event that lacks either delta.
// In each struct below, the outer fields hide the embedded fields that have the same JSON names.
func withExplicitZeros(params any) any {
	switch p := params.(type) {
	case cdpinput.DispatchKeyEventParams:
		return struct {
			cdpinput.DispatchKeyEventParams
			Key       string `json:"key"`
			Code      string `json:"code"`
			KeyCode   int64  `json:"windowsVirtualKeyCode"`
			Modifiers int64  `json:"modifiers"`
		}{p, p.Key, p.Code, p.WindowsVirtualKeyCode, p.Modifiers}
	case cdpinput.DispatchMouseEventParams:
		if p.Type == cdpinput.DispatchMouseEventTypeMouseWheel {
			return struct {
				cdpinput.DispatchMouseEventParams
				DeltaX    float64 `json:"deltaX"`
				DeltaY    float64 `json:"deltaY"`
				Modifiers int64   `json:"modifiers"`
			}{p, p.DeltaX, p.DeltaY, p.Modifiers}
		}
		return struct {
			cdpinput.DispatchMouseEventParams
			Buttons    int64 `json:"buttons"`
			ClickCount int64 `json:"clickCount"`
			Modifiers  int64 `json:"modifiers"`
		}{p, p.Buttons, p.ClickCount, p.Modifiers}
	case cdppage.HandleJavaScriptDialogParams:
		return struct {
			cdppage.HandleJavaScriptDialogParams
			PromptText string `json:"promptText"`
		}{p, p.PromptText}
	}
	return params
}
