package gateway

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"
	"pgregory.net/rapid"

	"cubby/internal/core"
)

func TestATighterPolicyCutsWhatItRefusesAndNothingElse(t *testing.T) {
	port := startSite(t, echo)
	at := func(host string) string { return fmt.Sprintf("%s:%d", host, port) }
	for name, tighter := range map[string]Policy{
		"not in the allow list": only(at("shop.example")),
		"deny entry other":      publicInternet("other.example"),
		"the tenant's policy":   publicInternet().Within("tenant", only(at("shop.example"))),
	} {
		r := newWebRig(t, publicInternet())
		kept, cut := r.dial(r.resolve("shop.example"), port), r.dial(r.resolve("other.example"), port)
		expectEcho(t, cut)
		r.gateway.control.Set(tighter)
		_, _ = io.WriteString(cut, "more") // it may be reset already
		expectCut(t, cut)
		expectEcho(t, kept)
		expectEntry(t, r.gateway, "other.example", port, false, "cut: "+name)
		expectEmptyReply(t, r.query("other.example", dns.TypeA), dns.RcodeNameError)
		eventually(t, "its slot came free", func() bool { return r.gateway.connectionsInUse() == 1 })
	}
}

func TestAnOpenConnectionIsJudgedByAllThatIsKnownOfIt(t *testing.T) {
	secure := startWebServer(t, sitesCA, sayOK)
	endless := startWebServer(t, nil, func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).Flush() // the client checks it
		<-r.Context().Done()
	})
	r := newWebRig(t, publicInternet())
	fronted := tls.Client(r.dial(r.resolve("shop.example"), secure.port), &tls.Config{ServerName: "evil.example", InsecureSkipVerify: true})
	check(t, fronted.Handshake())
	r.gateway.control.Set(only(secure.at("shop.example"), endless.at("shop.example")))
	expectCut(t, fronted)

	reply := must(r.client(false).Get("http://" + endless.at("shop.example")))
	defer reply.Body.Close()
	r.gateway.control.Set(publicInternet("127.0.0.0/8"))
	if _, err := io.ReadAll(reply.Body); err == nil || isTimeout(err) {
		t.Errorf("a download from a denied address: %v", err)
	}
	eventually(t, "every slot came free", func() bool {
		return r.gateway.connectionsInUse()+r.gateway.requestsInUse() == 0
	})
}

func TestEachHostThatAConnectionHasNamedCounts(t *testing.T) {
	site := startWebServer(t, nil, sayOK)
	r := newWebRig(t, publicInternet())
	client := r.client(false)
	for _, host := range []string{"a.example", "b.example"} {
		expectReply(t, client, 200, "ok", "http://"+site.at("127.0.0.1"), "Host", host)
	}
	r.gateway.control.Set(publicInternet("a.example"))
	expectEntry(t, r.gateway, "a.example", site.port, false, "cut: deny entry a.example")
}

func TestAControlDeniesUntilItIsSet(t *testing.T) {
	port, guest, control := startSite(t, echo), newGuest(t), NewControl(NewLog(nil))
	guest.attach(startDNS(t).network(Config{AllowPrivate: loopbackOnly}), control, "")
	guest.expectRefused(localhost, port)
	control.Set(publicInternet())
	expectEcho(t, guest.dial(localhost, port))
}

func TestASandboxCanOnlyNarrow(t *testing.T) {
	anyPolicy := rapid.Custom(func(t *rapid.T) Policy {
		network := core.Network{Deny: rapid.SliceOfN(anyEntry, 0, 2).Draw(t, "deny"), ReportOnly: rapid.IntRange(0, 4).Draw(t, "report only") == 0}
		if rapid.Bool().Draw(t, "has an allow list") {
			network.Allow = append([]string{"*.a.example"}, anyList.Draw(t, "allow")...)
		}
		return must(ParsePolicy(network))
	})
	rapid.Check(t, func(t *rapid.T) {
		own, profile, tenant, name := anyPolicy.Draw(t, "own"), anyPolicy.Draw(t, "profile"), anyPolicy.Draw(t, "tenant"), anyName.Draw(t, "name")
		all, reachable := own.Within("profile", profile.Within("tenant", tenant)), false
		for _, port := range somePorts {
			to := target{name: name, port: port}
			want := own.judge(to).allowed && profile.judge(to).allowed && tenant.judge(to).allowed
			if got := all.judge(to); got.allowed != want || got.reason == "" || own.Within("tenant", Policy{}).judge(to).allowed {
				t.Fatalf("port %d: got %+v", port, got)
			}
			reachable = reachable || want
		}
		if got := all.judgeLookup(name); got.allowed != reachable {
			t.Fatalf("lookup: got %+v", got)
		}
	})
}

func TestTheLowestRateBindsAllConnectionsTogether(t *testing.T) {
	limited := func(kb int) Policy { return must(ParsePolicy(core.Network{MaxKBPerSecond: kb})) }
	for _, c := range [][4]int{{0, 0, 0, 0}, {5, 0, 0, 5}, {5, 3, 4, 3}, {5, 0, 4, 4}, {0, 9, 0, 9}} {
		if got := limited(c[0]).Within("tenant", limited(c[1])).rate(c[2] << 10); got != c[3]<<10 {
			t.Errorf("%v: got %d", c, got)
		}
	}
	port := startSite(t, func(conn stream) { _, _ = conn.Write(make([]byte, 1<<20)) }) // it is cut short
	r := newRig(t, limited(1))
	began, got := time.Now(), 0
	for range 3 {
		conn := r.dial(localhost, port)
		check(t, conn.SetDeadline(time.Now().Add(100*time.Millisecond)))
		all, _ := io.ReadAll(conn) // until the deadline
		got += len(all)
	}
	// A slower machine only raises this bound.
	if most := relayBufferSize + int(time.Since(began).Seconds()*1024); got > most {
		t.Errorf("%d bytes came, and at most %d should have", got, most)
	}
	// At the old rate, each of these would wait for longer than the test does.
	waiting := make([]stream, 40)
	for i := range waiting {
		waiting[i] = r.dial(localhost, port)
	}
	r.gateway.control.Set(publicInternet())
	for _, conn := range slices.Backward(waiting) {
		_, err := io.CopyN(io.Discard, conn, 64<<10)
		check(t, err)
	}
}

func TestRequestsAreBounded(t *testing.T) {
	site := startWebServer(t, nil, sayOK)
	r := newWebRig(t, publicInternet(), func(n *Network) { n.limits.requests = 0 })
	expectReply(t, r.client(false), 403, "too many requests", "http://"+site.at("shop.example"))
}

func TestAFullLogDropsRepeatsBeforeHosts(t *testing.T) {
	log := NewLog(nil)
	log.limit = 4
	hosts := func() (all string) {
		for _, entry := range log.Entries() {
			all += entry.Host
		}
		return all
	}
	for _, step := range [][2]string{{"abcccccc", "abcc"}, {"d", "abcd"}, {"e", "bcde"}, {"b", "cdeb"}} {
		for host := range strings.SplitSeq(step[0], "") {
			log.add(target{name: host}, deny("test"))
		}
		if got := hosts(); got != step[1] {
			t.Errorf("after %s: got %s, want %s", step[0], got, step[1])
		}
	}
}

func TestWhatIsSavedOfALogBecomesTheLog(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		log, stored := NewLog(nil), map[int64]core.Egress{}
		var last *record
		add := func(t *rapid.T) {
			log.limit = 5
			last = log.add(target{name: rapid.StringMatching("[a-g]").Draw(t, "host")}, allow("test"))
		}
		save := func(meanwhile func(), failure error) {
			_ = log.Save(func(changed []core.Egress, dropped []int64) error { // it returns failure
				if meanwhile(); failure != nil {
					return failure
				}
				for _, entry := range changed {
					stored[entry.Number] = entry
				}
				for _, number := range dropped {
					delete(stored, number)
				}
				return nil
			})
		}
		add(t)
		t.Repeat(map[string]func(*rapid.T){
			"add":         add,
			"count":       func(*rapid.T) { last.bytesIn.Add(1) },
			"save":        func(t *rapid.T) { save(func() { add(t) }, nil) },
			"fail a save": func(t *rapid.T) { save(func() { add(t) }, errors.New("full")) },
			"restart": func(t *rapid.T) {
				save(func() {}, nil)
				entries := log.Entries()
				for _, entry := range entries {
					if stored[entry.Number] != entry || len(stored) != len(entries) {
						t.Fatalf("the log has %v, and the store %v", entries, stored)
					}
				}
				log = NewLog(entries)
			},
		})
	})
}
