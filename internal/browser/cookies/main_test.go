package cookies

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"cubby/internal/guest/proto/webstate"
)

const (
	// secret is the value that no message may hold.
	secret  = "hunter2hunter2"
	siteURL = "https://news.example/login"
	// future is 2031-03-25T00:00:00Z.
	future = 1932163200
)

var now = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

func mustParse(t *testing.T, content string) File {
	t.Helper()
	file, err := Parse([]byte(content), siteURL, now)
	if err != nil {
		t.Fatalf("%.200q: %v", content, err)
	}
	return file
}

func asJSON(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(text)
}

// brief writes cookies much as Set-Cookie would, so that a table can state every field.
func brief(cookies []webstate.Cookie) string {
	var all []string
	for _, c := range cookies {
		text := c.Name + "=" + c.Value + " " + c.Domain + c.Path + " " + c.SameSite
		if c.Secure {
			text += " secure"
		}
		if c.HTTPOnly {
			text += " httponly"
		}
		if c.Expires != webstate.Session {
			text += " " + asJSON(c.Expires)
		}
		if c.PartitionKey != "" || c.CrossSiteAncestor != nil {
			text += " in " + c.PartitionKey + " " + asJSON(c.CrossSiteAncestor)
		}
		all = append(all, text)
	}
	return strings.Join(all, " | ")
}
