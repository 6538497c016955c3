// Command bench measures Cubby against baselines that are measured in the same run.
// It exits with 1 if a goal is missed.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"cubby/e2e/fixture"
	"cubby/internal/machine/firecracker"
	"cubby/internal/machine/gvisor"
	"cubby/internal/machine/image"
	"cubby/internal/machine/qemu"
)

// noResolver is the DNS address for guests that are allowed nothing, and so never use it.
var noResolver = netip.MustParseAddrPort("127.0.0.1:9")

// options are the command's flags.
type options struct {
	programs, driver, only, sites, home, plot string
	rounds                                    int
}

func main() {
	var o options
	flag.StringVar(&o.programs, "programs", "bin", "the folder with cubby and cubby-agent")
	flag.StringVar(&o.driver, "driver", "", "firecracker, qemu or gvisor (default: each that this host has)")
	flag.StringVar(&o.only, "only", "", "the benchmarks to run, of "+strings.Join(allNames(), ",")+
		`; "local" means each comparison with a local browser; or else "fleet" (default: all that are for the driver)`)
	flag.StringVar(&o.sites, "sites", "shop,dokuwiki,gitea", "the sites on which to compare with a local browser")
	flag.IntVar(&o.rounds, "rounds", 5, "scales the number of samples")
	flag.StringVar(&o.home, "home", "", "a folder for the server that is kept, which spares the next run its bake")
	flag.StringVar(&o.plot, "plot", "", "an SVG file for a plot of the start times")
	flag.Parse()
	err := runAll(o)
	if o.plot != "" {
		err = errors.Join(err, os.WriteFile(o.plot, plotStarts(), 0o644))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// A benchmark prints its results. It returns an error if it fails or misses a goal.
type benchmark func(ctx context.Context, server *testbed, rounds int) error

var benchmarks = map[string]benchmark{
	"admission":   benchAdmission,
	"asleep":      benchHibernated,
	"autosave":    benchAutosave,
	"bigpage":     benchBigPage,
	"browsers":    benchBrowsers,
	"burst":       benchBurst,
	"bursts":      benchPooledBursts,
	"create":      benchCreate,
	"forks":       benchForks,
	"idle":        benchIdle,
	"kernel":      benchKernel,
	"live":        benchLiveView,
	"memory":      benchMemorySize,
	"navigations": benchNavigations,
	"network":     benchNetwork,
	"pause":       benchPause,
	"pool":        benchPool,
	"records":     benchRecords,
	"session":     benchSession,
	"tail":        benchTail,
	"writes":      benchWrites,
}

const onEveryDriver = "create,tail,pool,bursts,forks,burst,idle,asleep,records,autosave,pause,memory," +
	"session,bigpage,live"

// defaults has the benchmarks of each driver. An emulator is many times slower than a local browser,
// so on QEMU the comparisons and the 3,000 navigations run only when they are asked for.
var defaults = map[string]string{
	"firecracker": onEveryDriver + ",browsers,writes,admission,navigations,kernel,local",
	"qemu":        onEveryDriver + ",browsers,network",
	"gvisor":      onEveryDriver + ",writes,admission,navigations,kernel,local",
}

func runAll(o options) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	drivers := driversToRun(ctx, o.driver)
	if o.only == "fleet" {
		return benchFleet(ctx, drivers[0], o.programs, o.rounds)
	}
	var errs []error
	for _, driver := range drivers {
		errs = append(errs, runOn(ctx, driver, o))
	}
	return errors.Join(errs...)
}

// driversToRun returns the driver that was asked for, or else each driver that this host has, best first.
func driversToRun(ctx context.Context, asked string) []string {
	if asked != "" {
		return []string{asked}
	}
	_, noFirecracker := firecracker.New(ctx, firecracker.Options{})
	lacking := map[string]error{firecracker.Name: noFirecracker, gvisor.Name: fixture.WhyNoGVisor()}
	var names []string
	for _, name := range []string{firecracker.Name, gvisor.Name, qemu.Name} {
		if why := lacking[name]; why != nil {
			fmt.Printf("Skipping %s: %s\n", name, strings.ReplaceAll(why.Error(), "\n", ". "))
			continue
		}
		names = append(names, name)
	}
	return names
}

// runOn runs the chosen benchmarks on one driver.
func runOn(ctx context.Context, driver string, o options) error {
	if err := checkChoices("-driver", []string{driver}, slices.Sorted(maps.Keys(defaults))); err != nil {
		return err
	}
	if o.only == "" {
		o.only = defaults[driver]
	}
	names := strings.Split(strings.Replace(o.only, "local", strings.Join(comparisonNames(), ","), 1), ",")
	sites := strings.Split(o.sites, ",")
	if err := checkChoices("-only", names, allNames()); err != nil {
		return err
	}
	if err := checkChoices("-sites", sites, slices.Sorted(maps.Keys(siteStarters))); err != nil {
		return err
	}
	if o.rounds < 1 {
		return errors.New("-rounds takes a number from 1")
	}
	if _, err := fixture.Image(image.Browser); err != nil {
		return err
	}
	programs, err := filepath.Abs(o.programs)
	if err != nil {
		return err
	}
	home, err := makeHome(o.home, driver)
	if err != nil {
		return fmt.Errorf("make the server's folder: %w", err)
	}
	if o.home == "" {
		defer os.RemoveAll(home)
	}
	server, err := openTestbed(ctx, driver, programs, home)
	if err != nil {
		return err
	}
	var errs []error
	for _, name := range names {
		if run, ok := benchmarks[name]; ok {
			errs = append(errs, run(ctx, server, o.rounds))
		}
	}
	errs = append(errs, compareWithLocal(ctx, server, names, sites, o.rounds))
	errs = append(errs, server.close())
	return errors.Join(errs...)
}

func allNames() []string { return append(slices.Sorted(maps.Keys(benchmarks)), comparisonNames()...) }

func checkChoices(flagName string, chosen, known []string) error {
	for _, name := range chosen {
		if !slices.Contains(known, name) {
			return fmt.Errorf("%s takes some of %s, and not %q", flagName, strings.Join(known, ","), name)
		}
	}
	return nil
}

// makeHome returns the driver's folder in parent, or a new temporary folder if parent is "".
func makeHome(parent, driver string) (string, error) {
	if parent == "" {
		return os.MkdirTemp("/var/tmp", "cubby-bench-")
	}
	home, err := filepath.Abs(filepath.Join(parent, driver))
	if err != nil {
		return "", err
	}
	return home, os.MkdirAll(home, 0o700)
}
