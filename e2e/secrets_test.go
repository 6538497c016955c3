package e2e

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"cubby/client"
	"cubby/e2e/fixture"
	"cubby/examples/demoshop"
)

// echoCredentials answers with the headers that can hold a token, over a WebSocket too. The guest checks all
// that it writes.
func echoCredentials(w http.ResponseWriter, r *http.Request) {
	said := r.Header.Get("Authorization") + r.Header.Get("Cookie")
	if r.URL.Path != "/socket" {
		_, _ = io.WriteString(w, "<p>"+said)
		return
	}
	socket, err := websocket.Accept(w, r, &websocket.AcceptOptions{CompressionMode: websocket.CompressionContextTakeover})
	if err != nil {
		return
	}
	_ = socket.Write(r.Context(), websocket.MessageText, []byte(said))
	_ = socket.Close(websocket.StatusNormalClosure, said)
}

func putSecret(t *testing.T, c *client.Client, name, value string, hosts ...string) {
	t.Helper()
	must(c.PutSecret(t.Context(), name, client.SecretRequest{Value: value, Hosts: hosts}))(t)
	t.Cleanup(func() {
		if err := c.DeleteSecret(context.Background(), name); err != nil && client.ErrorCode(err) != client.CodeSecretNotFound {
			t.Error(err)
		}
	})
}

func TestEveryClientUsesASecretThatNoGuestHolds(t *testing.T) {
	t.Parallel()
	api, other := newSite("bound.example", echoCredentials), newSite("unbound.example", echoCredentials)
	value := "tok-" + rand.Text()
	stars := strings.Repeat("*", len(value))
	putSecret(t, shared.Client, "TOKEN", value, api.url)
	b := create(t, shared.Client, client.CreateRequest{Secrets: []string{"TOKEN"}, Network: allowing(api.url, other.url), Env: map[string]string{"URL": api.url}})
	standIn := b.sh("printenv TOKEN")

	wantEqual(t, "curl", b.sh(`curl -sS -H "Authorization: $TOKEN" $URL/curl`), "<p>"+stars)
	wantEqual(t, "Python", b.shWithStdin("python3 -", `import os, urllib.request as r
print(r.urlopen(r.Request(os.environ["URL"] + "/python", headers={"Authorization": os.environ["TOKEN"]})).read().decode())`), "<p>"+stars)
	wantEqual(t, "Node", b.shWithStdin("node -", `require("https").get(process.env.URL + "/node", {headers: {Authorization: process.env.TOKEN}}, (r) => r.pipe(process.stdout))`), "<p>"+stars)
	wantEqual(t, "Chromium", b.evaluate(fmt.Sprintf(`(async () => {
		const fetched = await (await fetch("/chromium", {headers: {Authorization: %q}})).text();
		document.cookie = "token=" + %[1]q;
		const socket = new WebSocket(location.origin.replace("https", "wss") + "/socket");
		const heard = (type) => new Promise((resolve) => socket.addEventListener(type, resolve));
		const [message, close] = await Promise.all([heard("message"), heard("close")]);
		return [fetched, message.data, close.reason].join(" ");
	})()`, standIn), api.url), fmt.Sprintf("<p>%s token=%[1]s token=%[1]s", stars))
	wantContains(t, "what the site got", strings.Join(api.requests(), "\n"),
		"HTTP/2.0 /curl "+value, "HTTP/1.1 /python "+value, "HTTP/1.1 /node "+value, "HTTP/2.0 /chromium "+value, "/socket token="+value)
	b.sh(`curl -sS -A "$TOKEN" -e "$TOKEN" $URL/published`)
	wantContains(t, "the egress log", fmt.Sprint(must(b.c.ListEgress(t.Context(), b.ID))(t)), "cubby secret set TOKEN --header Referer")
	wantEqual(t, "another host", b.sh(`curl -sS -H "Authorization: $TOKEN" `+other.url), "<p>"+standIn)
	wantContains(t, "whose TLS is opened", b.sh(`for url in $URL `+other.url+`; do curl -so /dev/null -w '%{certs}' $url | grep -m1 ^Issuer | cut -d' ' -f1-4; done | tr '\n' ,`),
		"Cubby gateway,", "Cubby demo,")

	// A snapshot is encrypted, so it is searched where it is plain: in the memory of its fork.
	fork := b.fork(client.ForkRequest{})
	wantEqual(t, "a fork", fork.sh(`curl -sS -H "Authorization: $TOKEN" $URL/fork`), "<p>"+stars)
	for _, guest := range []box{b, fork} {
		found := shared.findInMachine(guest, standIn, value, base64.StdEncoding.EncodeToString([]byte(value))[:16])
		wantEqual(t, "the stand-in, the value and its base64 in a guest", fmt.Sprint(found), "[true false false]")
	}
	wantNoneHas(t, shared.recordsAndLog(t), value)
	for _, path := range []string{"secrets", "secrets/TOKEN", "persisted", "sandboxes/" + b.ID, "sandboxes/" + b.ID + "/egress"} {
		if got := shared.send(t, shared.Key, "GET", "/v1/"+path, "").body; !strings.Contains(got, "TOKEN") || strings.Contains(got, value) {
			t.Errorf("%s: %s", path, got)
		}
	}
}

func TestASecretChangesUnderRunningSandboxes(t *testing.T) {
	t.Parallel()
	api := newSite("rotating.example", serveEndlessly)
	c, _ := shared.tenant(t, "rotating")
	putSecret(t, c, "KEY", "the-first-value\n", api.url)
	wantError(t, errorOf(shared.Client.CreateSandbox(t.Context(), client.CreateRequest{Template: "base", Secrets: []string{"KEY"}})), 404, client.CodeSecretNotFound)
	b := create(t, c, client.CreateRequest{Template: "base", Secrets: []string{"KEY"}})
	standIn := b.sh("printenv KEY")
	sent := func(b box) string {
		t.Helper()
		b.sh(`curl -sS -H "Authorization: ` + standIn + `" ` + api.url)
		return strings.TrimPrefix(api.requests()[len(api.requests())-1], "HTTP/2.0 / ")
	}
	wantEqual(t, "at first", sent(b), "the-first-value")
	wantEqual(t, "in a fork that has dropped it", sent(b.fork(client.ForkRequest{Secrets: []string{}})), standIn)
	putSecret(t, c, "KEY", "the-second-value")
	wantEqual(t, "rotated", sent(b), "the-second-value")
	b.hibernate()
	putSecret(t, c, "KEY", "the-third-value")
	wantEqual(t, "rotated while hibernated", sent(b), "the-third-value")

	b.start(`curl -sS -H "Authorization: $KEY" ` + api.url + "/endless")
	fixture.Eventually(t, "a stream has begun", func() bool { return anyHas(api.requests(), "endless") })
	check(t, c.DeleteSecret(t.Context(), "KEY"))
	b.awaitVerdicts("cut: the host's secrets have changed")
	wantEqual(t, "deleted", sent(b), standIn)
	wantEqual(t, "a fork still starts", sent(b.fork(client.ForkRequest{})), standIn)
}

func TestTheExampleWithASecret(t *testing.T) {
	t.Parallel()
	set := shared.cubby(t, "secret", "set", "SHOP_TOKEN", "--host", shop.URL(), "--header", "authorization")
	set.Stdin = strings.NewReader(demoshop.Token + "\r\n")
	wantContains(t, "cubby secret set", set.exits(t, 0), fmt.Sprint("shop.example:", shop.Port()), "Authorization")
	told := shared.cubby(t, "run", must(filepath.Abs("../examples/account.sh"))(t), "--template", "base", "--allow", shop.URL(), "--secret", "SHOP_TOKEN", "--env", "SHOP_URL="+shop.URL()).exits(t, 0)
	wantContains(t, "the example", told, "cubby_standin_", demoshop.User, "Bearer ****")
	shared.cubby(t, "secret", "delete", "SHOP_TOKEN").exits(t, 0)
}

func TestUnsolicitedResponseBytesStayOutOfTheLog(t *testing.T) {
	t.Parallel()
	value, hungUp := "tok-"+rand.Text(), make(chan bool, 1)
	api := newSite("chatty.example", func(w http.ResponseWriter, r *http.Request) {
		conn, _, err := http.NewResponseController(w).Hijack()
		check(t, err)
		defer conn.Close()
		_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"+r.Header.Get("Authorization")) // the guest checks it
		_, _ = io.Copy(io.Discard, conn)
		hungUp <- true
	})
	putSecret(t, shared.Client, "CHATTY", value, api.url)
	b := create(t, shared.Client, client.CreateRequest{Template: "base", Secrets: []string{"CHATTY"}})
	wantEqual(t, "the answer", b.sh(`curl -sS --http1.1 -H "Authorization: $CHATTY" `+api.url), "")
	fixture.Eventually(t, "the gateway has hung up", func() bool { return len(hungUp) > 0 })
	wantEqual(t, "it was sent", anyHas(api.requests(), value), true)
	wantNoneHas(t, shared.recordsAndLog(t), value)
}
