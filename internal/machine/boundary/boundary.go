// Package boundary keeps a data folder's isolation from weakening unless the operator accepts that.
//
// A small file in the folder records the isolation that its guests last ran with. A stronger isolation replaces the
// record as soon as a guest starts. A weaker isolation replaces it only when the operator names it.
package boundary

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"sync"

	"cubby/internal/core"
	"cubby/internal/machine"
	"cubby/internal/sys/disk"
)

const fileName, fileVersion = "isolation.json", 1

type file struct {
	Version   int            `json:"version"`
	Isolation core.Isolation `json:"isolation"`
}

// Config configures a Guard.
type Config struct {
	DataDir string
	// Accepted is the weakest isolation that the operator has named for this start. If empty, none was named.
	Accepted core.Isolation
	// HowToAccept tells the operator how to name an isolation.
	HowToAccept func(core.Isolation) string
	// History returns the isolations that the folder's records show. It is asked only if the folder has no file.
	History func() ([]core.Isolation, error)
}

// Guard is a driver that refuses to start a guest with less isolation than the data folder had before. It is safe for
// concurrent use.
type Guard struct {
	machine.Driver
	config Config
	path   string

	mu sync.Mutex
	// current is the folder's isolation. It is empty for a folder that has run no guest.
	current core.Isolation
	// stored is what the file says.
	stored core.Isolation
}

// Open reads the data folder's isolation. It writes nothing.
func Open(driver machine.Driver, config Config) (*Guard, error) {
	g := &Guard{Driver: driver, config: config, path: filepath.Join(config.DataDir, fileName)}
	var content file
	err := disk.ReadManifest(g.path, fileVersion, &content)
	if errors.Is(err, fs.ErrNotExist) {
		return g, g.readHistory()
	}
	if err == nil && !content.Isolation.AtLeast(core.Emulated) {
		err = fmt.Errorf("%s has the unknown isolation %.40q", g.path, content.Isolation)
	}
	if err != nil {
		return nil, fmt.Errorf("read the data folder's isolation: %w; "+
			"without that file, the server goes by the folder's templates", err)
	}
	g.current, g.stored = content.Isolation, content.Isolation
	return g, nil
}

// readHistory takes the strongest isolation on record, since the records do not say whether a step down was meant.
func (g *Guard) readHistory() error {
	history, err := g.config.History()
	if err != nil {
		return fmt.Errorf("find out which isolation the data folder has had: %w", err)
	}
	for _, isolation := range history {
		if isolation.AtLeast(g.current) {
			g.current = isolation
		}
	}
	return nil
}

// HasBoundary reports whether the folder's guests have run behind a security boundary: gVisor or KVM.
func (g *Guard) HasBoundary() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.current.AtLeast(core.GVisor)
}

// Admit records the host's isolation as the folder's. If it is weaker, and the operator has not accepted it, the error
// has core.CodeIsolationUnavailable, and nothing is changed.
func (g *Guard) Admit(host machine.Info) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	accepted := g.config.Accepted != "" && host.Isolation.AtLeast(g.config.Accepted)
	if !host.Isolation.AtLeast(g.current) && !accepted {
		return g.refusal(host)
	}
	g.current = host.Isolation
	if g.stored == g.current {
		return nil
	}
	if err := disk.WriteDurableManifest(g.path, file{Version: fileVersion, Isolation: g.current}); err != nil {
		return fmt.Errorf("record the data folder's isolation: %w", err)
	}
	g.stored = g.current
	return nil
}

// refusal explains how to get the folder's isolation back, and how to accept the weaker one.
func (g *Guard) refusal(host machine.Info) error {
	gives := string(host.Isolation)
	if host.Isolation == core.Emulated {
		gives += ", which is no security boundary"
	}
	cause, remedy, _ := strings.Cut(host.Note, "; ")
	return core.Errorf(core.CodeIsolationUnavailable,
		"the data folder %s has run with isolation %s, and this host now gives only %s: %s. "+
			"To get %[2]s back: %[5]s. To accept %s: %s",
		g.config.DataDir, g.current, gives, cause, remedy, host.Isolation, g.config.HowToAccept(host.Isolation))
}

func (g *Guard) probeAndAdmit(ctx context.Context, kernel string) error {
	host, err := g.Probe(ctx, kernel)
	if err != nil {
		return err
	}
	return g.Admit(host)
}

// Boot implements machine.Driver.
func (g *Guard) Boot(ctx context.Context, dir string, guest machine.Guest) (machine.Booted, error) {
	if err := g.probeAndAdmit(ctx, guest.Kernel); err != nil {
		return nil, err
	}
	return g.Driver.Boot(ctx, dir, guest)
}

// Restore implements machine.Driver. A probe with a kernel must have come first.
func (g *Guard) Restore(ctx context.Context, dir string, from machine.Source) (machine.Machine, error) {
	if err := g.probeAndAdmit(ctx, ""); err != nil {
		return nil, err
	}
	return g.Driver.Restore(ctx, dir, from)
}
