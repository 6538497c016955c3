// Command bench measures Cubby against yardsticks that are taken in the same run.
// It exits with 1 if a goal is missed.
package main

import (
	"cmp"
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

// nowhere is the resolver for guests that are allowed nothing, and so never ask it.
var nowhere = netip.MustParseAddrPort("127.0.0.1:9")

func main() {
	programs := flag.String("programs", "bin", "the folder with cubby and cubby-agent")
	driver := flag.String("driver", "", "firecracker, qemu or gvisor (default: each that this host has)")
	only := flag.String("only", "", "the benchmarks to run (default: all that are for the driver)")
	rounds := flag.Int("rounds", 5, "cold boots and browser tasks to time; each round also has 8 creates")
	home := flag.String("home", "", "a folder for the server that is kept, which spares the next run its bake")
	plot := flag.String("plot", "", "an SVG file for a plot of the start times")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var err error
	for _, name := range driversToRun(ctx, *driver) {
		if *only == "fleet" {
			err = benchFleet(ctx, name, *programs, *rounds) // on the first, which is the best
			break
		}
		err = errors.Join(err, run(ctx, name, *programs, *home, strings.Split(cmp.Or(*only, defaults[name]), ","), *rounds))
	}
	if stop(); *plot != "" {
		err = errors.Join(err, os.WriteFile(*plot, plotStarts(), 0o644))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

type benchmark func(ctx context.Context, server *rig, rounds int) error

var benchmarks = map[string]benchmark{
	"create": benchCreate, "autosave": benchAutosave, "forks": benchForks, "pause": benchPause, "memory": benchMemorySize,
	"browsers": benchBrowsers, "task": benchTask, "idle": benchIdle, "network": benchNetwork, "profile": benchProfile, "cdp": benchCDP,
	"tail": benchTail, "pool": benchPool, "burst": benchBurst, "asleep": benchAsleep, "records": benchRecords,
}

const everywhere = "create,tail,pool,forks,burst,idle,asleep,records,autosave,pause,memory,profile,cdp"

// defaults leaves the comparison with a bare Chromium to the others: an emulator is many times slower.
var defaults = map[string]string{
	"firecracker": everywhere + ",task,browsers",
	"qemu":        everywhere + ",browsers,network",
	"gvisor":      everywhere + ",task",
}

func driversToRun(ctx context.Context, asked string) (names []string) {
	if asked != "" {
		return []string{asked}
	}
	_, noFirecracker := firecracker.New(ctx, firecracker.Options{})
	lacking := map[string]error{firecracker.Name: noFirecracker, gvisor.Name: fixture.WhyNoGVisor()}
	for _, name := range []string{firecracker.Name, gvisor.Name, qemu.Name} {
		if why := lacking[name]; why != nil {
			fmt.Printf("Skipping %s: %s\n", name, strings.ReplaceAll(why.Error(), "\n", ". "))
		} else {
			names = append(names, name)
		}
	}
	return names
}

func run(ctx context.Context, driver, programs, home string, names []string, rounds int) (err error) {
	for _, name := range names {
		if benchmarks[name] == nil || rounds < 1 {
			return fmt.Errorf("-driver takes firecracker, qemu or gvisor, -only fleet, or some of %v, and -rounds a number from 1", slices.Sorted(maps.Keys(benchmarks)))
		}
	}
	if _, err := fixture.Image(image.Browser); err != nil {
		return err
	}
	if home == "" {
		if home, err = os.MkdirTemp("/var/tmp", "cubby-bench-"); err != nil {
			return err
		}
		defer os.RemoveAll(home)
	} else if home, err = filepath.Abs(filepath.Join(home, driver)); err != nil {
		return err
	} else if err := os.MkdirAll(home, 0o700); err != nil {
		return err
	}
	if programs, err = filepath.Abs(programs); err != nil {
		return err
	}
	server, err := openRig(ctx, driver, programs, home)
	if err != nil {
		return err
	}
	for _, name := range names {
		err = errors.Join(err, benchmarks[name](ctx, server, rounds))
	}
	return errors.Join(err, server.close())
}
