package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
)

// scripts/clients.sh installs these.
const (
	nodeModules   = ".tools/clients/node/node_modules"
	python        = ".tools/clients/python/bin/python"
	playwrightMCP = ".tools/clients/playwright-mcp/node_modules/@playwright/mcp/cli.js"
)

// worker is a running script of workers/. The script times each action itself, so its own start is left out.
type worker struct {
	process *exec.Cmd
	input   io.WriteCloser
	results *json.Decoder
}

func startWorker(process *exec.Cmd) (*worker, error) {
	process.Stderr = os.Stderr
	input, err := process.StdinPipe()
	if err != nil {
		return nil, err
	}
	output, err := process.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := process.Start(); err != nil {
		return nil, fmt.Errorf("start a worker, whose tools scripts/clients.sh installs: %w", err)
	}
	w := &worker{process: process, input: input, results: json.NewDecoder(output)}
	// The script's start must not compete with a measurement.
	var ready result
	if err := w.results.Decode(&ready); err != nil {
		return nil, errors.Join(fmt.Errorf("start %v: %w", process.Args, err), w.close())
	}
	return w, nil
}

// typeScript prepares a TypeScript program.
func (t *testbed) typeScript(ctx context.Context, script string, arguments ...string) *exec.Cmd {
	loader := inCheckout(nodeModules + "/tsx/dist/cjs/index.cjs")
	return t.command(ctx, "node", append([]string{"--require", loader, script}, arguments...)...)
}

// startPlaywright starts workers/playwright.ts, with more variables.
func (t *testbed) startPlaywright(ctx context.Context, variables ...string) (*worker, error) {
	script := t.typeScript(ctx, "bench/workers/playwright.ts")
	script.Env = append(script.Env, variables...)
	return startWorker(script)
}

func (w *worker) do(_ context.Context, r request) (got result, err error) {
	if err := json.NewEncoder(w.input).Encode(r); err != nil {
		return result{}, fmt.Errorf("ask a worker to %s: %w", r.Action, err)
	}
	if err := w.results.Decode(&got); err != nil {
		return result{}, fmt.Errorf("a worker failed to %s: %w", r.Action, err)
	}
	return got, nil
}

// close ends the script. Playwright then closes a browser that it has launched.
func (w *worker) close() error {
	closeErr := w.input.Close()
	return errors.Join(closeErr, w.process.Wait())
}
