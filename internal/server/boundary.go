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

// guardBoundary refuses to start on a host that gives weaker isolation than the data folder had before. Call it before
// the server joins its fleet or adopts any machine, so that a refusal changes neither.
func (s *server) guardBoundary(ctx context.Context, mark fleetMark) error {
	guard, err := boundary.Open(s.driver, boundary.Config{
		DataDir:     s.settings.DataDir,
		Accepted:    s.settings.acceptedIsolation(),
		HowToAccept: s.settings.howToAccept,
		History:     func() ([]core.Isolation, error) { return s.pastIsolations(ctx, mark) },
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
		return nil // probing KVM needs a guest kernel
	}
	host, err := guard.Probe(ctx, kernel)
	if err != nil {
		s.logger.Warn("could not probe the host's isolation; no guest starts until that works", "error", err)
		return ctx.Err()
	}
	err = guard.Admit(host)
	if core.CodeOf(err) == core.CodeIsolationUnavailable {
		// Otherwise the failed probe stays cached until the host restarts, even after its cause is fixed.
		return errors.Join(err, vmm.ForgetProbes(s.settings.CacheDir))
	}
	if err != nil {
		// On a full disk the server must still start, so that its users can delete something.
		s.logger.Warn("no guest starts until the isolation is recorded", "error", err)
	}
	return nil
}

// acceptedIsolation returns the weakest isolation that the operator has accepted, or "". Choosing the gVisor driver
// accepts gVisor. Choosing QEMU accepts nothing, because QEMU may or may not get KVM.
func (s *Settings) acceptedIsolation() core.Isolation {
	if s.MinIsolation == "" && s.Driver == gvisor.Name {
		return core.GVisor
	}
	return core.Isolation(s.MinIsolation)
}

// howToAccept tells the operator how to accept a weaker isolation.
func (s *Settings) howToAccept(isolation core.Isolation) string {
	if s.OnDemand {
		return "run this command once with CUBBY_MIN_ISOLATION=" + string(isolation)
	}
	return "start the server once with --min-isolation " + string(isolation)
}

// pastIsolations returns the isolations that the data folder's templates were baked with, and those in its records.
func (s *server) pastIsolations(ctx context.Context, mark fleetMark) ([]core.Isolation, error) {
	var past []core.Isolation
	for _, dir := range s.settings.foldersIn("generations") {
		past = append(past, drivers.IsolationOf(dir))
	}
	if s.settings.Database == "" {
		recorded, err := s.records.Sandboxes.Isolations(ctx)
		return append(past, recorded...), err
	}
	// In a fleet, only this host's own record counts. The other records cover all the hosts.
	hosts, err := s.records.Hosts.List(ctx)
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

// foldersIn returns the paths of the entries of a subfolder of the data folder.
func (s *Settings) foldersIn(name string) (paths []string) {
	parent := filepath.Join(s.DataDir, name)
	// A new data folder has no such subfolder, and the template catalog reports a subfolder that cannot be read.
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		paths = append(paths, filepath.Join(parent, entry.Name()))
	}
	return paths
}
