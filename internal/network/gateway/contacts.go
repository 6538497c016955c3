package gateway

import (
	"errors"
	"io/fs"
	"net/netip"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"cubby/internal/core"
	"cubby/internal/sys/seal"
)

// ContactsFile is the file in a gateway's state folder that lists the hosts which
// the guest has connected to, so that a server's crash loses none.
const ContactsFile = "gateway-contacts"

const maxContacts = 4096

// contacts lists the hosts that a guest has connected to, in order of first contact.
// Hosts that cannot be recorded or read show as core.UnknownHosts.
type contacts struct {
	file *stateFile // nil if they live in memory only

	mu    sync.Mutex
	hosts []string
	known map[string]bool
	// stored is how many of the hosts are in the file. Zero means that the file must be rewritten.
	stored int
}

func contactsFile(stateDir string, key seal.Key) stateFile {
	return stateFile{path: filepath.Join(stateDir, ContactsFile), kind: "contacts", key: key}
}

func newContacts(stateDir string, key seal.Key) *contacts {
	if stateDir == "" {
		return &contacts{}
	}
	return &contacts{file: new(contactsFile(stateDir, key))}
}

// load reads the file on first use, which keeps that work out of Attach.
func (c *contacts) load() {
	if c.known != nil {
		return
	}
	c.known = map[string]bool{}
	if c.file == nil {
		return
	}
	hosts, err := c.file.read()
	for _, host := range hosts {
		c.remember(host)
	}
	if err == nil {
		c.stored = len(c.hosts)
	} else if !errors.Is(err, fs.ErrNotExist) {
		c.remember(core.UnknownHosts)
	}
}

func (c *contacts) remember(host string) {
	if len(c.hosts) >= maxContacts {
		host = core.UnknownHosts
	}
	if !c.known[host] {
		c.known[host] = true
		c.hosts = append(c.hosts, host)
	}
}

// add records a host. Call it before the guest receives anything from the host.
func (c *contacts) add(host string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.load()
	c.remember(host)
	if c.file == nil || c.stored == len(c.hosts) {
		return
	}
	if c.save() != nil {
		// A full disk should not take the network with it. The next contact tries again.
		c.stored = 0
		return
	}
	c.stored = len(c.hosts)
}

// save appends the new hosts to the file, or rewrites the file if it cannot append.
func (c *contacts) save() error {
	if c.stored > 0 && c.file.append(c.hosts[c.stored:]) == nil {
		return nil
	}
	return c.file.rewrite(c.hosts)
}

// WriteContacts gives a state folder the contacts of the guest's lineage, before its gateway is attached.
func (n *Network) WriteContacts(stateDir string, hosts []string) error {
	if len(hosts) == 0 {
		return nil
	}
	return contactsFile(stateDir, n.key).rewrite(hosts)
}

// Contacts returns the hosts that the guest's lineage has connected to, in order of first contact.
func (g *Gateway) Contacts() []string {
	g.contacts.mu.Lock()
	defer g.contacts.mu.Unlock()
	g.contacts.load()
	return slices.Clone(g.contacts.hosts)
}

// CanonicalHost returns a name or an address, typed with or without the rest of a URL, as Contacts would have it.
func CanonicalHost(typed string) (string, error) {
	host := strings.TrimSpace(typed)
	if !strings.Contains(host, "://") {
		if addr, err := netip.ParseAddr(host); err == nil {
			return addr.Unmap().String(), nil
		}
		host = "//" + strings.TrimPrefix(host, "*.")
	}
	parsed, err := url.Parse(host)
	// The input is not quoted: a URL may hold a password.
	invalid := core.Errorf(core.CodeInvalid, "before_host is not a host name or an address; write one like shop.example")
	if err != nil {
		return "", invalid
	}
	if addr, err := netip.ParseAddr(parsed.Hostname()); err == nil {
		return addr.Unmap().String(), nil
	}
	name, err := canonicalName(parsed.Hostname())
	if err != nil {
		return "", invalid
	}
	return name, nil
}
