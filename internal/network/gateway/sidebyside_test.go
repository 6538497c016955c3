package gateway

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"cubby/internal/guest/proto/devtools"
	"cubby/internal/network/gateway/jar"
)

// fetchAll is a script that fetches each of a list of cases, and resolves to what the page saw of them.
const fetchAll = `(async cases => {
	const unimportant = ["connection", "content-encoding", "content-length", "trailer", "transfer-encoding"];
	const load = async ({target, id}) => {
		try {
			const reply = await fetch(location.origin + target, {headers: {"X-Case": id}, cache: "no-store"});
			const body = String.fromCharCode(...new Uint8Array(await reply.arrayBuffer()));
			const headers = [...reply.headers].filter(([name]) => !unimportant.includes(name));
			return JSON.stringify([reply.status, headers, body]);
		} catch {
			return "";
		}
	};
	const seen = [];
	let next = 0;
	const work = async () => {
		for (let i; (i = next++) < cases.length;) seen[i] = await load(cases[i]);
	};
	await Promise.all([work(), work(), work(), work()]);
	return JSON.stringify(seen);
})(%s)`

// The browser reaches one site under two names: one directly, and one through the gateway.
const directHost, gatewayHost = "direct.example", "shop.example"

// A lane is one way through the gateway, with its cases.
type lane struct {
	name string
	// protocol is empty for plain HTTP.
	protocol string
	// searched is set if the site has a secret and sealed cookies.
	searched bool

	cases []laneCase
	port  uint16
	rig   rig
	jar   *jar.Jar
}

type laneCase struct {
	Target string `json:"target"`
	ID     string `json:"id"`
	name   string
	// reply is nil for a case whose reply is its target, as that arrived.
	reply *oddReply
}

func (l *lane) generate(random *rand.Rand) {
	groups, mixes := oddInHTTP1, 60
	if l.protocol == "h2" {
		groups, mixes = oddInHTTP2, 30
	}
	replies := oddReplies(random, groups, mixes)
	for _, name := range slices.Sorted(maps.Keys(replies)) {
		l.cases = append(l.cases, laneCase{Target: "/", name: name, reply: new(replies[name])})
	}
	for _, target := range oddTargets(random, 50) {
		l.cases = append(l.cases, laneCase{Target: target, name: fmt.Sprintf("target %.60q", target)})
	}
	for i := range l.cases {
		l.cases[i].ID = strconv.Itoa(i)
	}
}

func (l *lane) answer(target, id string) oddReply {
	i, err := strconv.Atoi(id)
	if err != nil {
		return plainReply("text/html", `<link rel="icon" href="data:,">`)
	}
	if reply := l.cases[i].reply; reply != nil {
		return *reply
	}
	echo := plainReply("text/plain", target)
	echo.keepsOpen = true
	return echo
}

// start returns the routes by which a browser reaches the lane's site.
func (l *lane) start(t *testing.T) map[string]uint16 {
	l.port = startRawSite(t, l.protocol, l.answer)
	through := fmt.Sprintf("%s:%d", gatewayHost, l.port)
	policy := only(through)
	if l.searched {
		l.jar = jar.New(login(sessionValue), nil)
		policy = policy.With(token(tokenValue, through)).WithJar(l.jar)
	}
	l.rig = newWebRig(t, policy)
	return map[string]uint16{fmt.Sprintf("%s:%d", directHost, l.port): l.port, through: l.rig.bridge(gatewayHost, l.port)}
}

// load returns what a page saw of each case, or "" for one that failed.
func (l *lane) load(browser *chromium, host string) (seen []string) {
	scheme := "https"
	if l.protocol == "" {
		scheme = "http"
	}
	browser.ask(browser.root, "Storage.clearCookies", devtools.Params{}, nil)
	browser.ask(browser.tab.Session, "Page.navigate", devtools.Params{"url": fmt.Sprintf("%s://%s:%d/", scheme, host, l.port)}, nil)
	answer := browser.evaluate(fmt.Sprintf(fetchAll, must(json.Marshal(l.cases))))
	check(browser.t, json.Unmarshal([]byte(answer), &seen))
	return seen
}

func (l *lane) compare(t *testing.T, browser *chromium) {
	direct := l.load(browser, directHost)
	through := l.load(browser, gatewayHost)
	loaded, wrong := 0, 0
	for i, c := range l.cases {
		want, got := direct[i], through[i]
		if l.searched {
			want = strings.ReplaceAll(want, tokenValue, stars)
			if strings.Contains(got, tokenValue) {
				t.Errorf("%s: the page saw the secret in %.300s", c.name, got)
			}
		}
		if want == "" {
			continue
		}
		loaded++
		if got != want {
			wrong++
			t.Errorf("%s:\n  directly: %.300s\n   gateway: %.300s", c.name, want, got)
		}
	}
	t.Logf("Chromium loads %d of %d cases, and %d of those differ through the gateway", loaded, len(l.cases), wrong)
	if loaded < len(l.cases)*2/3 {
		t.Error("too few cases load for the comparison to mean much")
	}
	if !l.searched {
		return
	}
	if held := fmt.Sprint(browser.cookies()); strings.Contains(held, newCookie) || !slices.Contains(valuesIn(l.jar), newCookie) {
		t.Errorf("the browser holds %s, and the jar %q", held, valuesIn(l.jar))
	}
	if log := fmt.Sprint(l.rig.gateway.Log()); strings.Contains(log, tokenValue) || strings.Contains(log, newCookie) {
		t.Errorf("the log has %s", log)
	}
}

func TestWhatLoadsInChromiumLoadsThroughTheGateway(t *testing.T) {
	findChromium(t)
	lanes := []*lane{
		{name: "plain HTTP"},
		{name: "opened TLS with HTTP/1.1", protocol: "http/1.1", searched: true},
		{name: "opened TLS with HTTP/2", protocol: "h2", searched: true},
	}
	random := rand.New(rand.NewPCG(1, 2))
	routes := map[string]uint16{}
	for _, l := range lanes {
		l.generate(random)
		maps.Copy(routes, l.start(t))
	}
	browser := startChromium(t, routes, false)
	for _, l := range lanes {
		t.Run(l.name, func(t *testing.T) {
			browser.t = t
			l.compare(t, browser)
		})
	}
}
