package jar

import (
	"crypto/rand"
	"encoding/base64"
	"strings"
	"unicode/utf8"

	"cubby/internal/guest/proto/webstate"
)

const (
	// unnamedSuffix ends a top-level site that the jar has made up. No real site has it.
	unnamedSuffix = ".invalid"
	// maxPartitionValue has room for the longest host name. A guest could otherwise fill the jar with a marker's value.
	maxPartitionValue = 400
)

// partition is where a browser keeps a Partitioned cookie. All other cookies are in the zero partition.
type partition struct {
	// top is the site in the tab, such as https://shop.example.
	top               string
	crossSiteAncestor bool
}

func partitionOf(c webstate.Cookie) partition {
	if c.PartitionKey == "" {
		return partition{}
	}
	return partition{c.PartitionKey, c.Key().CrossSiteAncestor}
}

// ownPartition is the partition of a site in its own tab.
func ownPartition(site string) partition { return partition{top: "https://" + bracketed(site)} }

// newUnnamedPartition stands for a partition that has no marker yet. No header says which site is in the tab,
// so the name is made up, and only a browser that is given the partition's marker gets its cookies.
func newUnnamedPartition() partition {
	return partition{top: "https://" + strings.ToLower(rand.Text()) + unnamedSuffix, crossSiteAncestor: true}
}

func (p partition) isUnnamed() bool { return strings.HasSuffix(p.top, unnamedSuffix) }

// marker returns the cookie by which a site's requests show that they were made in p.
func (p partition) marker(site string) webstate.Cookie {
	marker := newMarker(partitionMarker, webstate.None, site)
	marker.PartitionKey, marker.CrossSiteAncestor = p.top, &p.crossSiteAncestor
	kind := "own."
	if p.crossSiteAncestor {
		kind = "embedded."
	}
	marker.Value = kind + base64.RawURLEncoding.EncodeToString([]byte(p.top))
	return marker
}

// parsePartition reads the value of a partition's marker. It returns the zero partition for any other text.
func parsePartition(value string) partition {
	kind, encoded, _ := strings.Cut(value, ".")
	if (kind != "own" && kind != "embedded") || len(value) > maxPartitionValue {
		return partition{}
	}
	top, err := base64.RawURLEncoding.DecodeString(encoded)
	if err != nil || len(top) == 0 || !utf8.Valid(top) {
		return partition{}
	}
	return partition{string(top), kind == "embedded"}
}
