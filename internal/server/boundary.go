package server

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"cubby/internal/core"
	"cubby/internal/machine/boundary"
	"cubby/internal/machine/drivers"
	"cubby/internal/machine/gvisor"
	"cubby/internal/machine/image"
	"cubby/internal/machine/vmm"
)

// guardBoundary refuses a host that gives less isolation than the data folder had. It must come before
// the server joins its fleet or looks at a machine, so that a refusal leaves both as they were.
func (s *server) guardBoundary(ctx context.Context, mark fleetMark) error {
	guard, err := boundary.Open(s.driver, boundary.Config{
		DataDir: s.settings.DataDir, Accepted: s.settings.acceptedIsolation(), HowToAccept: s.settings.howToAccept,
		History: func() ([]core.Isolation, error) { return s.pastIsolations(ctx, mark) },
	})
	if err != nil {
		return err
	}
	// The guard also checks each guest's start, which covers the cases below where the host cannot be probed yet.
	s.driver = guard
	if !guard.HasBoundary() {
		return nil
	}
	kernel := s.settings.findKernel()
	if kernel == "" && s.settings.Driver != gvisor.Name && vmm.WhyNoKVM() == "" {
		return nil // trying KVM takes a kernel
	}
	host, err := guard.Probe(ctx, kernel)
	if err != nil {
		s.logger.Warn("could not probe the host's isolation; no guest starts until that works", "error", err)
		return ctx.Err()
	}
	err = guard.Admit(host)
	if core.CodeOf(err) == core.CodeIsolationUnavailable {
		// A failed probe is otherwise kept until the host restarts, even if its cause is mended.
		return errors.Join(err, vmm.ForgetProbes(s.settings.CacheDir))
	}
	if err != nil {
		// On a full disk the server must still start, for its users to delete something.
		s.logger.Warn("no guest starts until the isolation is recorded", "error", err)
	}
	return nil
}

// acceptedIsolation is the weakest that the operator has named. QEMU names none, since it may or may not get KVM.
func (s *Settings) acceptedIsolation() core.Isolation {
	if s.MinIsolation == "" && s.Driver == gvisor.Name {
		return core.GVisor
	}
	return core.Isolation(s.MinIsolation)
}

func (s *Settings) howToAccept(isolation core.Isolation) string {
	if s.OnDemand {
		return "run this command once with CUBBY_MIN_ISOLATION=" + string(isolation)
	}
	return "start the server once with --min-isolation " + string(isolation)
}

// pastIsolations returns what the data folder's templates were baked with, and what its records add.
func (s *server) pastIsolations(ctx context.Context, mark fleetMark) ([]core.Isolation, error) {
	var past []core.Isolation
	for _, dir := range s.settings.foldersIn("generations") {
		past = append(past, drivers.IsolationOf(dir))
	}
	if s.settings.Database == "" {
		recorded, err := s.records.Isolations(ctx)
		return append(past, recorded...), err
	}
	// A fleet's other records are of all its hosts.
	hosts, err := s.records.Hosts(ctx)
	for _, host := range hosts {
		if host.Name == mark.Host {
			past = append(past, host.Isolation)
		}
	}
	return past, err
}

// findKernel returns a guest's kernel to probe with, or "" if no image has been built.
func (s *Settings) findKernel() string {
	for _, dir := range s.foldersIn("images") {
		if found, err := image.Open(dir); err == nil {
			return found.Kernel()
		}
	}
	for _, recipe := range []image.Recipe{image.Base, image.Browser} {
		if found, err := (image.Cache{Dir: s.CacheDir}).Find(recipe); err == nil {
			return found.Kernel()
		}
	}
	return ""
}

// foldersIn lists one of the data folder's own folders.
func (s *Settings) foldersIn(name string) (paths []string) {
	parent := filepath.Join(s.DataDir, name)
	entries, _ := os.ReadDir(parent) // a new data folder has none, and the catalog reports one that cannot be read
	for _, entry := range entries {
		paths = append(paths, filepath.Join(parent, entry.Name()))
	}
	return paths
}
