package e2e

import (
	"archive/zip"
	"io/fs"
	"net/http"
	"strings"
	"sync"
	"testing"

	"cubby/client"
)

// orderSite serves order.html, and keeps the path and the item of each form that reaches it.
type orderSite struct {
	mu    sync.Mutex
	forms []string
}

func (s *orderSite) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodPost {
		s.mu.Lock()
		s.forms = append(s.forms, r.URL.Path+" "+r.FormValue("item"))
		s.mu.Unlock()
	}
	http.ServeFile(w, r, "testdata/console/site/order.html")
}

func (s *orderSite) received() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Join(s.forms, ", ")
}

func TestAPersonDecidesWritesOnAPhone(t *testing.T) {
	t.Parallel()
	const tenant, profile = "approvals", "orders"
	site := &orderSite{}
	siteURL := shop.Serve("orders.example", site)
	owner, ownerKey := shared.tenant(t, tenant)
	keyOf := func(role string) string {
		request := client.KeyRequest{Tenant: tenant, Role: role, Profiles: []string{profile}}
		return must(shared.Client.CreateKey(t.Context(), request))(t).Secret
	}
	newProfile(t, owner, profile, client.ProfileRequest{
		ProfileSettings: client.ProfileSettings{
			Reason: "a test", Network: allowing(siteURL), StartURL: siteURL, Check: &client.Check{None: true},
			Writes: &client.Writes{Default: client.AskWrites, Deny: []client.WriteRule{{URL: "/close-account"}}},
		},
		Login: &client.Login{Script: client.Script{Cmd: "true"}},
	})
	agentKey := keyOf(client.AgentRole)
	agent := must(client.New(shared.URL, agentKey))(t)
	b := create(t, agent, client.CreateRequest{Profile: profile, Record: true})
	link := shared.cubbyAs(t, keyOf(client.ApproverRole), "open", "--print").exits(t, 0)

	inChromium(t, "approvals.cjs", ownerKey,
		"SITE_URL="+siteURL, "SANDBOX="+b.ID, "AGENT_KEY="+agentKey, "SIGN_IN_URL="+strings.TrimSpace(link))

	wantEqual(t, "the forms that the site got", site.received(), "/buy tea")
	export := shared.send(t, ownerKey, http.MethodGet, "/v1/recordings/"+b.RecordingID+"/export", "").body
	files := must(zip.NewReader(strings.NewReader(export), int64(len(export))))(t)
	wantContains(t, "the exported recording", string(must(fs.ReadFile(files, "index.html"))(t)),
		"<td>write</td>", siteURL+"/buy", "<td>refused_write</td>", siteURL+"/pay")
}
