package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"image/jpeg"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"cubby/client"
)

// consoleSite serves testdata/console/site.
var consoleSite = sync.OnceValue(func() string {
	return shop.Serve("console.example", http.FileServer(http.Dir("testdata/console/site")))
})

// inChromium runs one of the scripts that drive the console in the host's Chromium.
func inChromium(t *testing.T, script, key string, env ...string) {
	t.Helper()
	run := shared.node(t, checkoutPath(t, "e2e/testdata/console", script))
	run.Env = append(run.Env, "CUBBY_API_KEY="+key, "SITE_URL="+consoleSite(), "CUBBY_SCREENSHOTS="+os.Getenv("CUBBY_SCREENSHOTS"), "CUBBY_PATIENCE_MS="+os.Getenv("CUBBY_PATIENCE_MS"))
	run.Env = append(run.Env, env...)
	wantEqual(t, script, run.exits(t, 0), "passed\n")
}

// createShowing creates a sandbox with a page of consoleSite open.
func createShowing(t *testing.T, c *client.Client, request client.CreateRequest, page string) box {
	t.Helper()
	request.Network = allowing(consoleSite())
	b := create(t, c, request)
	b.navigate(page)
	return b
}

func (b box) navigate(page string) {
	b.t.Helper()
	must(b.c.Navigate(b.t.Context(), b.ID, client.NavigateRequest{URL: consoleSite() + "/" + page}))(b.t)
}

// liveSocket is a client of a live link. It can also send messages that the real page never sends.
type liveSocket struct {
	t      *testing.T
	socket *websocket.Conn
	// messages are read at once, so that pings are answered.
	messages chan []byte
	// state is the latest that the server has sent, and frames counts its pictures.
	state struct {
		Control, Notice, Shown string
		Error                  string
		Tabs                   []struct{ ID, URL, Title string }
	}
	frames int
	colour string
	// silent stops the client from acknowledging frames.
	silent bool
}

type liveMessage = map[string]any

func dialLive(t *testing.T, link string) *liveSocket {
	t.Helper()
	address, token, _ := strings.Cut(link, "#")
	socket, _, err := websocket.Dial(t.Context(), address+"/socket", nil) //nolint:bodyclose // Dial has closed it
	check(t, err)
	t.Cleanup(func() { _ = socket.Close(websocket.StatusNormalClosure, "") }) // the server may have closed it
	socket.SetReadLimit(-1)
	check(t, socket.Write(t.Context(), websocket.MessageText, []byte(token)))
	l := &liveSocket{t: t, socket: socket, messages: make(chan []byte, 4096)}
	go func() {
		defer close(l.messages)
		for {
			_, message, err := socket.Read(context.Background())
			if err != nil {
				return
			}
			l.messages <- message
		}
	}()
	return l
}

func (l *liveSocket) send(messages ...liveMessage) {
	l.t.Helper()
	for _, w := range messages {
		check(l.t, wsjson.Write(l.t.Context(), l.socket, w))
	}
}

// until reads messages until the condition holds.
func (l *liveSocket) until(what string, condition func() bool) {
	l.t.Helper()
	ctx, cancel := withLongDeadline(l.t)
	defer cancel()
	for !condition() {
		var message []byte
		select {
		case message = <-l.messages:
		case <-ctx.Done():
		}
		if message == nil {
			l.t.Fatalf("gave up waiting until %s; the state is %+v", what, l.state)
		}
		if message[0] == '{' {
			l.state.Notice = ""
			check(l.t, json.Unmarshal(message, &l.state))
			continue
		}
		l.frames++
		l.colour = colourOf(l.t, message[4:])
		if !l.silent {
			_ = wsjson.Write(ctx, l.socket, liveMessage{"type": "seen"}) // the server may have ended it since that frame
		}
	}
}

func (l *liveSocket) untilTitle(title string) {
	l.t.Helper()
	l.until("the title is "+title, func() bool {
		for _, tab := range l.state.Tabs {
			if tab.ID == l.state.Shown && tab.Title == title {
				return true
			}
		}
		return false
	})
}

func (l *liveSocket) untilEnd() string {
	l.t.Helper()
	l.until("it ends", func() bool { return l.state.Error != "" })
	return l.state.Error
}

func (l *liveSocket) takeOver() {
	l.t.Helper()
	l.send(liveMessage{"type": "take"})
	l.until("it has the browser", func() bool { return l.state.Control == "you" && l.state.Shown != "" })
}

// clickRow clicks one of the rows of input.html.
func clickRow(row int) []liveMessage {
	click := func(action string) liveMessage {
		return liveMessage{"type": "mouse", "action": action, "x": 100, "y": 50*row + 25, "button": "left", "clicks": 1}
	}
	return []liveMessage{click("down"), click("up")}
}

// colourOf names the colour of a JPEG's lower right corner.
func colourOf(t *testing.T, content []byte) string {
	picture := must(jpeg.Decode(bytes.NewReader(content)))(t)
	red, green, blue, _ := picture.At(picture.Bounds().Dx()-9, picture.Bounds().Dy()-9).RGBA()
	const half = 1 << 15
	return map[[3]bool]string{{true, true, true}: "white", {true, false, false}: "red", {false, false, true}: "blue"}[[3]bool{red > half, green > half, blue > half}]
}
