package browser

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/coder/websocket"

	"cubby/internal/guest/proto/wire"
	"cubby/internal/machine/agentclient"
)

func TestTheDevToolsAddressIsAskedForOncePerStartOfTheBrowser(t *testing.T) {
	var starts, questions atomic.Int32
	browser := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		path := fmt.Sprint("/devtools/browser/", starts.Load())
		switch r.URL.Path {
		case "/json/version":
			questions.Add(1)
			_, _ = fmt.Fprintf(w, `{"webSocketDebuggerUrl": "ws://localhost%s"}`, path)
		case path:
			if socket, err := websocket.Accept(w, r, nil); err == nil {
				_ = socket.CloseNow()
			}
		default:
			http.NotFound(w, r)
		}
	}))
	defer browser.Close()
	open := func(ctx context.Context, _ uint16) (net.Conn, error) {
		return (&net.Dialer{}).DialContext(ctx, "tcp", browser.Listener.Addr().String())
	}
	guest := agentclient.New(open, "")
	for range 2 {
		starts.Add(1)
		for range 3 {
			socket, err := dialPort(t.Context(), guest, open, wire.BrowserPort)
			if err != nil {
				t.Fatal(err)
			}
			_ = socket.CloseNow()
		}
		if questions.Load() != starts.Load() {
			t.Errorf("after %d starts, the address was asked for %d times", starts.Load(), questions.Load())
		}
	}
}
