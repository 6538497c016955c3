// Command cubby-demoshop serves the demo shop, by itself or for the length of one command.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"cubby/examples/demoshop"
)

const usage = `Usage: cubby-demoshop [FLAG...] [-- COMMAND...]

Serves a small shop on loopback, with its own certificate authority and resolver.
With a command, runs it with the shop's variables set, and exits with its code.
Without, prints the variables as export lines, and serves until interrupted.

`

func main() {
	var options demoshop.Options
	flag.StringVar(&options.StateDir, "state-dir", "",
		"keep the certificate authority in `DIR` (default: a new one each time)")
	flag.DurationVar(&options.SessionTTL, "session-ttl", 0, "end each login after this long (default: a day)")
	flag.BoolVar(&options.RotateSessions, "rotate", false, "replace a login's token at each load of the orders page")
	flag.Usage = func() {
		fmt.Fprint(os.Stderr, usage)
		flag.PrintDefaults()
	}
	flag.Parse()
	code, err := run(options, flag.Args())
	if err != nil {
		fmt.Fprintln(os.Stderr, "cubby-demoshop:", err)
		code = max(code, 1)
	}
	os.Exit(code)
}

func run(options demoshop.Options, command []string) (code int, err error) {
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	if options.StateDir == "" { // CUBBY_TRUST_CA needs a file all the same
		options.StateDir, err = os.MkdirTemp("", "cubby-demoshop-")
		if err != nil {
			return 0, err
		}
		defer func() { err = errors.Join(err, os.RemoveAll(options.StateDir)) }()
	}
	shop, err := demoshop.Start(options)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, shop.Close()) }()

	if len(command) > 0 {
		return runCommand(command, shop.Environment(), signals)
	}
	for _, variable := range shop.Environment() {
		name, value, _ := strings.Cut(variable, "=")
		fmt.Printf("export %s='%s'\n", name, strings.ReplaceAll(value, "'", `'\''`))
	}
	<-signals
	return 0, nil
}
