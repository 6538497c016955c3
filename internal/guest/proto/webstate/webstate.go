// Package webstate is what a browser keeps of a login: cookies, and each origin's storage.
//
// Its JSON is Playwright's storageState, with sessionStorage added. Both the
// server and the guest agent use it, so it imports nothing that links libc.
package webstate

import "encoding/json"

// MaxBytes bounds a State as JSON.
const MaxBytes = 16 << 20

// State is a browser context's cookies and storage.
type State struct {
	Cookies []Cookie `json:"cookies"`
	Origins []Origin `json:"origins"`
	// LeftOut names the items that a browser had, but that could not be read. The operations on states drop it.
	LeftOut []string `json:"omitted,omitempty"`
}

// The values of Cookie.SameSite.
const (
	Strict = "Strict"
	Lax    = "Lax"
	None   = "None"
)

// Session is the Expires of a cookie that has none.
const Session = -1

// Cookie is one cookie.
type Cookie struct {
	Name  string `json:"name"`
	Value string `json:"value"`
	// Domain starts with a dot, unless the cookie is for that host alone.
	Domain string `json:"domain"`
	Path   string `json:"path"`
	// Expires is in seconds since 1970, or Session.
	Expires  float64 `json:"expires"`
	HTTPOnly bool    `json:"httpOnly"`
	Secure   bool    `json:"secure"`
	// SameSite is Lax where the site or the file did not say.
	SameSite string `json:"sameSite"`
	// PartitionKey is the top-level site of a partitioned cookie, such as https://shop.example.
	PartitionKey string `json:"partitionKey,omitempty"`
	// CrossSiteAncestor is the other half of a partition. It is set with PartitionKey, and only then.
	CrossSiteAncestor *bool `json:"_crHasCrossSiteAncestor,omitempty"`
}

// Key identifies a cookie. A cookie replaces another that has the same Key.
type Key struct {
	Name, Domain, Path, Partition string
	CrossSiteAncestor             bool
}

// Key returns the cookie's identity.
func (c Cookie) Key() Key {
	return Key{c.Name, c.Domain, c.Path, c.PartitionKey, c.CrossSiteAncestor != nil && *c.CrossSiteAncestor}
}

// ExpiredAt reports whether the cookie has expired at a time, given in seconds since 1970.
func (c Cookie) ExpiredAt(now int64) bool { return c.Expires != Session && c.Expires <= float64(now) }

// Origin is the storage of one scheme, host and port.
type Origin struct {
	// Origin is written as location.origin has it.
	Origin         string     `json:"origin"`
	LocalStorage   []Item     `json:"localStorage"`
	SessionStorage []Item     `json:"sessionStorage,omitempty"`
	IndexedDB      []Database `json:"indexedDB,omitempty"`
}

// Item is an entry of localStorage or sessionStorage.
type Item struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// Database is an IndexedDB database.
type Database struct {
	Name    string `json:"name"`
	Version int64  `json:"version"`
	// Stores is an array in Playwright's form, which only a page reads.
	Stores json.RawMessage `json:"stores"`
}

// MarshalJSON writes empty lists where Playwright refuses null.
func (s State) MarshalJSON() ([]byte, error) {
	type fields State
	filled := fields{append([]Cookie{}, s.Cookies...), append([]Origin{}, s.Origins...), s.LeftOut}
	for i, origin := range filled.Origins {
		filled.Origins[i].LocalStorage = append([]Item{}, origin.LocalStorage...)
	}
	return json.Marshal(filled)
}
