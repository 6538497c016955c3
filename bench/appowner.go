package main

import (
	"errors"
	"fmt"
	"slices"
)

// appOwner stands in for the test that package apps expects. It collects failures, and runs the clean-ups.
type appOwner struct {
	err      error
	cleanups []func()
}

// fatalError is the value with which Fatal leaves the failing function.
type fatalError struct{ error }

func (o *appOwner) Helper()                {}
func (o *appOwner) Cleanup(cleanup func()) { o.cleanups = append(o.cleanups, cleanup) }
func (o *appOwner) Failed() bool           { return o.err != nil }
func (o *appOwner) Fatal(args ...any)      { o.Fatalf("%s", fmt.Sprint(args...)) }

func (o *appOwner) Logf(format string, args ...any)   { fmt.Printf(format+"\n", args...) }
func (o *appOwner) Fatalf(format string, args ...any) { panic(fatalError{fmt.Errorf(format, args...)}) }

func (o *appOwner) Errorf(format string, args ...any) {
	o.err = errors.Join(o.err, fmt.Errorf(format, args...))
}

// run calls work, then the clean-ups, newest first, and returns all their failures.
func (o *appOwner) run(work func()) error {
	o.catchFatal(work)
	for _, cleanup := range slices.Backward(o.cleanups) {
		o.catchFatal(cleanup)
	}
	return o.err
}

func (o *appOwner) catchFatal(work func()) {
	defer func() {
		switch value := recover().(type) {
		case nil:
		case fatalError:
			o.err = errors.Join(o.err, value.error)
		default:
			panic(value)
		}
	}()
	work()
}
