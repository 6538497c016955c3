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
	programs, driver, only, home, plot string
	rounds                             int
}

func main() {
	var o options
	flag.StringVar(&o.programs, "programs", "bin", "the folder with cubby and cubby-agent")
	flag.StringVar(&o.driver, "driver", "", "firecracker, qemu or gvisor (default: each that this host has)")
	flag.StringVar(&o.only, "only", "", "the benchmarks to run (default: all that are for the driver)")
	flag.IntVar(&o.rounds, "rounds", 5, "cold boots and browser tasks to time; each round also has 8 creates")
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
	"asleep":   benchHibernated,
	"autosave": benchAutosave,
	"browsers": benchBrowsers,
	"burst":    benchBurst,
	"cdp":      benchCDP,
	"create":   benchCreate,
	"forks":    benchForks,
	"idle":     benchIdle,
	"memory":   benchMemorySize,
	"network":  benchNetwork,
	"pause":    benchPause,
	"pool":     benchPool,
	"profile":  benchProfile,
	"records":  benchRecords,
	"tail":     benchTail,
	"task":     benchTask,
	"writes":   benchWrites,

	"admission": benchAdmission,
	"bursts":    benchPooledBursts,
}

const onEveryDriver = "create,tail,pool,forks,burst,idle,asleep,records,autosave,pause,memory,profile,cdp"

// defaults has the benchmarks of each driver. QEMU is not compared with a bare Chromium, since
// an emulator is many times slower.
var defaults = map[string]string{
	"firecracker": onEveryDriver + ",task,browsers,writes",
	"qemu":        onEveryDriver + ",browsers,network",
	"gvisor":      onEveryDriver + ",task,writes",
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
	if o.only == "" {
		o.only = defaults[driver]
	}
	names := strings.Split(o.only, ",")
	for _, name := range names {
		if benchmarks[name] == nil || o.rounds < 1 {
			return fmt.Errorf("-driver takes firecracker, qemu or gvisor, -only fleet, or some of %v, "+
				"and -rounds a number from 1", slices.Sorted(maps.Keys(benchmarks)))
		}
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
		errs = append(errs, benchmarks[name](ctx, server, o.rounds))
	}
	errs = append(errs, server.close())
	return errors.Join(errs...)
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
