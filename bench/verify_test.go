package main

import (
	"bytes"
	"image"
	"image/color"
	"image/png"
	"testing"
)

func encodePicture(t *testing.T, size image.Point, hasContent bool) []byte {
	t.Helper()
	picture := image.NewGray(image.Rectangle{Max: size})
	if hasContent {
		picture.Set(size.X/2, size.Y/3, color.White)
	}
	var encoded bytes.Buffer
	if err := png.Encode(&encoded, picture); err != nil {
		t.Fatal(err)
	}
	return encoded.Bytes()
}

func TestOnlyAWholePictureOfAPageCountsAsAScreenshot(t *testing.T) {
	good := encodePicture(t, viewport, true)
	if err := verifyPicture(good); err != nil {
		t.Error(err)
	}
	for name, bad := range map[string][]byte{
		"blank":   encodePicture(t, viewport, false),
		"smaller": encodePicture(t, viewport.Div(2), true),
		"cut off": good[:len(good)/2],
	} {
		if verifyPicture(bad) == nil {
			t.Errorf("a picture that is %s passed", name)
		}
	}
}
