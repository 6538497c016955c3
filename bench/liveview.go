package main

import (
	"bytes"
	"context"
	"fmt"
	"image/jpeg"
	"strings"
	"time"

	"github.com/coder/websocket"

	"cubby/client"
)

// animatedPage draws a new picture at each of the browser's frames.
const animatedPage = `<h1 style="font-size: 200px; background: teal"></h1><script>
const heading = document.querySelector("h1");
requestAnimationFrame(function draw(time) {
  heading.textContent = Math.round(time);
  heading.style.marginLeft = time / 10 % 500 + "px";
  requestAnimationFrame(draw);
});
</script>`

// benchLiveView counts the frames that a viewer gets. It has no goal.
func benchLiveView(ctx context.Context, server *testbed, rounds int) error {
	url := server.servePage("animated.example", animatedPage)
	create := client.CreateRequest{Network: &client.Network{Allow: []string{url}}}
	return withSandbox(ctx, server.Client, create, func(made client.Sandbox) error {
		if _, err := server.Client.Navigate(ctx, made.ID, client.NavigateRequest{URL: url}); err != nil {
			return err
		}
		var rate samples
		for range rounds {
			if err := measureFrameRate(ctx, made.LiveURL, &rate); err != nil {
				return fmt.Errorf("watch the live view: %w", err)
			}
		}
		fmt.Println("\nThe live view of an animated page (median)")
		rate.print("Frames that differ from the one before", "/s")
		return nil
	})
}

// measureFrameRate watches for three seconds from the first frame.
func measureFrameRate(ctx context.Context, liveURL string, into *samples) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	address, token, _ := strings.Cut(liveURL, "#")
	socket, _, err := websocket.Dial(ctx, address+"/socket", nil)
	if err != nil {
		return err
	}
	defer socket.Close(websocket.StatusNormalClosure, "")
	socket.SetReadLimit(-1)
	if err := socket.Write(ctx, websocket.MessageText, []byte(token)); err != nil {
		return err
	}
	last, err := nextFrame(ctx, socket)
	if err != nil {
		return err
	}
	var frames float64
	start := time.Now()
	for time.Since(start) < 3*time.Second {
		frame, err := nextFrame(ctx, socket)
		if err != nil {
			return err
		}
		if !bytes.Equal(frame, last) {
			frames++
		}
		last = frame
	}
	into.add(frames / time.Since(start).Seconds())
	_, err = jpeg.Decode(bytes.NewReader(last))
	return err
}

// nextFrame acknowledges the next frame, and returns its JPEG. Package liveview describes the messages.
func nextFrame(ctx context.Context, socket *websocket.Conn) ([]byte, error) {
	const headerBytes = 4
	for {
		kind, message, err := socket.Read(ctx)
		if err != nil {
			return nil, err
		}
		if kind == websocket.MessageBinary && len(message) > headerBytes {
			return message[headerBytes:], socket.Write(ctx, websocket.MessageText, []byte(`{"type": "seen"}`))
		}
	}
}
