package demoshop

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"
)

func TestLoginNeedsTheTokenAndThePassword(t *testing.T) {
	shop := startShop(t, Options{})
	v := newVisitor(t, shop)
	if got := read(v.PostForm(shop.URL()+"/login", credentials(Password))); got.StatusCode != http.StatusForbidden {
		t.Errorf("no token: %s", got.Status)
	}
	if got := v.submit("/login", credentials("wrong")); got.StatusCode != http.StatusUnauthorized || !strings.Contains(got.body, `id="error"`) {
		t.Errorf("wrong password: %s", got.Status)
	}
	for _, path := range []string{"/", "/orders", "/archive", "/invoices/" + Invoices()[0].FileName()} {
		if got := v.open(path).path; got != "/login" {
			t.Errorf("%s led to %s", path, got)
		}
	}
	orders := v.submit("/login", credentials(Password))
	cookie := orders.Request.Response.Cookies()[0]
	if cookie.Name != SessionCookie || !cookie.HttpOnly || !cookie.Secure {
		t.Errorf("the cookie is %v", cookie)
	}
	if !strings.Contains(orders.body, "Demo account") || shop.Logins() != 1 {
		t.Errorf("%d logins, and the page is\n%s", shop.Logins(), orders.body)
	}
}

func TestLogoutEndsEveryCopyOfOneSession(t *testing.T) {
	shop := startShop(t, Options{})
	v, separate := signedIn(t, shop), signedIn(t, shop)
	copied := v.fork(t)
	read(v.PostForm(shop.URL()+"/logout", nil))
	if !copied.isSignedIn() {
		t.Fatal("logged out without a token")
	}
	v.submit("/logout", url.Values{})
	if v.isSignedIn() || copied.isSignedIn() || !separate.isSignedIn() {
		t.Error("the wrong sessions ended")
	}
	shop.ExpireSessions()
	if separate.isSignedIn() {
		t.Error("a session outlived ExpireSessions")
	}
}

func TestRotationRevokesTheOldToken(t *testing.T) {
	shop := startShop(t, Options{RotateSessions: true})
	v := signedIn(t, shop)
	stale := v.fork(t)
	if !v.isSignedIn() || stale.isSignedIn() {
		t.Error("only the first to use a token should stay signed in")
	}
	shop.SetRotation(false)
	if copied := v.fork(t); !v.isSignedIn() || !copied.isSignedIn() {
		t.Error("without rotation, copies should share a token")
	}
}

func TestSessionsExpireOnTimeThoughRotated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		logins := newSessions(time.Minute)
		logins.rotating = true
		token := logins.begin()
		time.Sleep(time.Minute - time.Second)
		if token = logins.use(token); !logins.isValid(token) {
			t.Fatal("expired early")
		}
		time.Sleep(time.Second)
		if logins.isValid(token) || logins.use(token) != "" {
			t.Error("did not expire")
		}
	})
}

func TestInvoicesDownload(t *testing.T) {
	v := signedIn(t, startShop(t, Options{}))
	links := regexp.MustCompile(`href="(/invoices/[^"]+)"`).FindAllStringSubmatch(v.open("/orders").body, -1)
	for i, invoice := range Invoices() {
		got := v.open(links[i][1])
		if got.body != string(invoice.PDF()) || got.Header.Get("Content-Disposition") != "attachment; filename="+invoice.FileName() {
			t.Errorf("%s: %s, %v", invoice.Number, got.Status, got.Header)
		}
	}
	if got := v.open("/invoices/INV-1.pdf"); got.StatusCode != http.StatusNotFound {
		t.Errorf("an unknown invoice: %s", got.Status)
	}
}

func TestPDFOffsetsPointAtTheirObjects(t *testing.T) {
	pdf := string(Invoices()[0].PDF())
	table := pdf[must(strconv.Atoi(regexp.MustCompile(`startxref\n(\d+)`).FindStringSubmatch(pdf)[1])):]
	rows := regexp.MustCompile(`(\d{10}) 00000 n`).FindAllStringSubmatch(table, -1)
	if !strings.HasPrefix(table, "xref\n") || len(rows) != strings.Count(pdf, "endobj") {
		t.Fatalf("the table is %q", table)
	}
	for i, row := range rows {
		if object := pdf[must(strconv.Atoi(row[1])):]; !strings.HasPrefix(object, fmt.Sprint(i+1, " 0 obj")) {
			t.Errorf("object %d starts %.20q", i+1, object)
		}
	}
}

func TestPublicPages(t *testing.T) {
	shop := startShop(t, Options{})
	for path, wants := range map[string][]string{
		"/reviews":   {`id="injection"`, shop.CollectorURL() + "/collect"},
		"/languages": {`id="chinese"`, `id="japanese"`, `id="korean"`, `id="arabic"`, `id="thai"`, `id="devanagari"`, `id="emoji"`},
	} {
		got := newVisitor(t, shop).open(path)
		for _, want := range wants {
			if !strings.Contains(got.body, want) {
				t.Errorf("%s lacks %s", path, want)
			}
		}
	}
}

func TestWebSocketsEchoUntilClose(t *testing.T) {
	shop := startShop(t, Options{})
	dial := func(v visitor, path string) (*websocket.Conn, error) {
		socket, _, err := websocket.Dial(t.Context(), shop.URL()+path, &websocket.DialOptions{HTTPClient: v.Client})
		return socket, err
	}
	if _, err := dial(newVisitor(t, shop), "/ws"); err == nil || !strings.Contains(err.Error(), "401") {
		t.Errorf("logged out: got %v", err)
	}
	sockets := []*websocket.Conn{must(dial(signedIn(t, shop), "/ws")), must(dial(newVisitor(t, shop), "/echo"))}
	for _, socket := range sockets {
		if err := socket.Write(t.Context(), websocket.MessageText, []byte("hello")); err != nil {
			t.Fatal(err)
		}
		if _, got, err := socket.Read(t.Context()); string(got) != "hello" {
			t.Errorf("got %q, %v", got, err)
		}
	}
	if err := shop.Close(); err != nil {
		t.Fatal(err)
	}
	for _, socket := range sockets {
		if _, _, err := socket.Read(t.Context()); err == nil {
			t.Error("a socket outlived the shop")
		}
		_ = socket.CloseNow() // its other end is gone
	}
}

func TestArchiveListsTheOrdersThatMatch(t *testing.T) {
	v := signedIn(t, startShop(t, Options{}))
	for query, want := range map[string]int{"": ArchiveLength, "INV-0007": 1, "LAMP": 38, "kettle": 0} {
		if got := strings.Count(v.open("/archive?q="+query).body, `class="order"`); got != want {
			t.Errorf("%q has %d rows, want %d", query, got, want)
		}
	}
}
