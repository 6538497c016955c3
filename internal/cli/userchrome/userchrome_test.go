package userchrome

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"cubby/internal/browser/cookies"
	"cubby/internal/guest/proto/webstate"
)

func TestOnlyCookiesThatTheSitesWouldGetAreTaken(t *testing.T) {
	sites := cookies.Sites{"www.shop.example", "*.cdn.example", "::1"}
	for _, c := range []struct {
		domain, partition string
		want              bool
	}{
		{"www.shop.example", "", true},
		{".www.shop.example", "", true},
		{".shop.example", "", true},
		{"shop.example", "", false},
		{"mail.shop.example", "", false},
		{".a.www.shop.example", "", false},
		{".hop.example", "", false},
		{"a.b.cdn.example", "", true},
		{".a.cdn.example", "", true},
		{".cdn.example", "", true},
		{"cdn.example", "", false},
		{"notcdn.example", "", false},
		{"[::1]", "", true},
		{"a.cdn.example", "https://shop.example", true},
		{"a.cdn.example", "https://bank.example", false},
		{"bank.example", "https://shop.example", false},
	} {
		if sites.Receive(webstate.Cookie{Domain: c.domain, PartitionKey: c.partition}) != c.want {
			t.Errorf("wrong for %+v", c)
		}
	}
}

func TestOriginsAreWrittenAsABrowserDoes(t *testing.T) {
	sites := cookies.Sites{"shop.example", "*.cdn.example"}
	for page, want := range map[string]string{
		"https://Shop.example:443/a?b": "https://shop.example",
		"http://ann@shop.example:8080": "http://shop.example:8080",
		"https://a.cdn.example":        "https://a.cdn.example",
		"https://*.cdn.example":        "",
		"https://shop.example.evil/":   "",
		"chrome://shop.example":        "",
		"":                             "",
	} {
		if got := originOf(sites, page); got != want {
			t.Errorf("%q: got %q, want %q", page, got, want)
		}
	}
}

func TestAddresses(t *testing.T) {
	for text, want := range map[string]string{
		"9222":                                "http://127.0.0.1:9222",
		"localhost:9222":                      "http://localhost:9222",
		"http://[::1]:9222/json/version":      "http://[::1]:9222",
		"ws://localhost:9222/":                "http://localhost:9222",
		"ws://localhost:1/devtools/browser/x": "http://localhost:1/devtools/browser/x",
		"chrome":                              "",
		"99999":                               "",
		"chrome://inspect":                    "",
		"ws://":                               "",
	} {
		address, err := ParseAddress(text)
		if got := address.endpoint.String(); got != want || (err == nil) != (want != "") {
			t.Errorf("%q: got %q, %v", text, got, err)
		}
	}
}

func TestAFailureToConnectSaysWhatToDo(t *testing.T) {
	declined := http.NewServeMux()
	declined.HandleFunc(approvalPath, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) })
	for name, c := range map[string]struct {
		server     http.Handler
		path, want string
	}{
		"closed":          {nil, "", "--user-data-dir"},
		"closed, by ws":   {nil, "/devtools/browser/secret", "chrome://inspect/#remote-debugging"},
		"declined":        {declined, "", "choose Allow"},
		"stale URL":       {declined, "/devtools/browser/secret", "changes whenever Chrome starts"},
		"another program": {http.RedirectHandler("/login", http.StatusFound), "", "answered 302"},
	} {
		server := httptest.NewServer(c.server)
		t.Cleanup(server.Close)
		if c.server == nil {
			server.Close()
		}
		address, err := ParseAddress("ws://" + server.Listener.Addr().String() + c.path)
		if err != nil {
			t.Fatal(err)
		}
		told := false
		_, err = Read(t.Context(), Request{Address: address, OnApproval: func() { told = true }})
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "secret") || told != (name == "declined") {
			t.Errorf("%s: got %v; told of the dialog: %v", name, err, told)
		}
	}
}
