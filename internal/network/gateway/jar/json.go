package jar

import (
	"encoding/json"
	"unicode/utf8"

	"cubby/internal/guest/proto/webstate"
)

// savedContents is the stored form of Contents. It exists because JSON's strings lose each byte that is not UTF-8.
type savedContents struct {
	Sites   []string      `json:"sites"`
	Rotates bool          `json:"rotates"`
	Cookies []savedCookie `json:"cookies"`
}

type savedCookie struct {
	webstate.Cookie
	// Exact is the name, value and path as bytes, if any of them is not UTF-8.
	Exact *[3][]byte `json:"exact,omitempty"`
}

// MarshalJSON keeps every byte of each cookie.
func (c Contents) MarshalJSON() ([]byte, error) {
	saved := savedContents{c.Sites, c.Rotates, make([]savedCookie, len(c.Cookies))}
	for i, each := range c.Cookies {
		saved.Cookies[i].Cookie = each
		if !utf8.ValidString(each.Name + "=" + each.Value + ";" + each.Path) {
			saved.Cookies[i].Exact = &[3][]byte{[]byte(each.Name), []byte(each.Value), []byte(each.Path)}
		}
	}
	return json.Marshal(saved)
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (c *Contents) UnmarshalJSON(data []byte) error {
	var saved savedContents
	if err := json.Unmarshal(data, &saved); err != nil {
		return err
	}
	*c = Contents{Sites: saved.Sites, Rotates: saved.Rotates}
	for _, each := range saved.Cookies {
		if each.Exact != nil {
			each.Name, each.Value, each.Path = string(each.Exact[0]), string(each.Exact[1]), string(each.Exact[2])
		}
		c.Cookies = append(c.Cookies, each.Cookie)
	}
	return nil
}
