package server

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"time"

	"cubby/internal/core"
	"cubby/internal/host/template"
)

const minRetryDelay, maxRetryDelay = 15 * time.Second, 15 * time.Minute

// preparer prepares built-in templates when the server starts, and reports its progress to the readiness check.
type preparer struct {
	templates *template.Catalog
	logger    *slog.Logger

	mu sync.Mutex
	// progress is empty once all the templates are ready.
	progress string
}

func newPreparer(templates *template.Catalog, logger *slog.Logger) *preparer {
	return &preparer{templates: templates, logger: logger, progress: "the server is starting"}
}

// ready returns nil once all the templates are ready, and until then an error that gives the progress.
func (p *preparer) ready() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.progress == "" {
		return nil
	}
	return core.Errorf(core.CodeNotReady, "%s", p.progress)
}

func (p *preparer) setProgress(progress string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.progress = progress
}

// run prepares the templates in order, until all are ready or ctx ends.
func (p *preparer) run(ctx context.Context, names []string) {
	for _, name := range names {
		p.prepareWithRetries(ctx, name)
		if ctx.Err() != nil {
			return
		}
	}
	p.setProgress("")
	if len(names) > 0 {
		p.logReady(ctx)
	}
}

// prepareWithRetries gives up only when ctx ends, because a package mirror that is down may come back.
func (p *preparer) prepareWithRetries(ctx context.Context, name string) {
	for delay := minRetryDelay; ; delay = min(2*delay, maxRetryDelay) {
		err := p.prepare(ctx, name)
		if err == nil || ctx.Err() != nil {
			return
		}
		// Log the error as a string, which withoutGuestText does not filter. A built-in template has no tenant's data.
		p.logger.Error("could not prepare a template",
			"template", name, "error", err.Error(), "retry_in", delay.String())
		// The progress can be read without an API key, so it leaves out the cause.
		p.setProgress("template " + name + " could not be prepared, and will be tried again; " +
			"see the server's log, or run: cubby template prepare " + name)
		select {
		case <-ctx.Done():
			return
		case <-time.After(delay):
		}
	}
}

func (p *preparer) prepare(ctx context.Context, name string) error {
	p.setProgress("template " + name + " is being prepared, which takes minutes the first time; " +
		"to watch, run: cubby template prepare " + name)
	job, err := p.templates.Prepare(ctx, core.DefaultTenant, name)
	if err != nil {
		return err
	}
	build, err := job.Follow(ctx, true, func(line string) error {
		p.logger.Info("preparing", "template", name, "step", strings.TrimSpace(line))
		return nil
	})
	if err != nil {
		return err
	}
	if build.Status == core.BuildFailed {
		return errors.New(build.Error)
	}
	return nil
}

// logReady logs that the server is ready, with a warning if its guests are not as well isolated as they could be.
func (p *preparer) logReady(ctx context.Context) {
	info, err := p.templates.DriverInfo(ctx)
	if err != nil {
		return // the server is stopping
	}
	if info.Isolation == core.Emulated {
		p.logger.Warn("guests are emulated, which is slow and is no security boundary", "why", info.Note)
	}
	if info.Isolation == core.KVM && info.WhyNotPreferred != "" {
		p.logger.Warn("guests are not on Firecracker, so they have no jail and no rate limits",
			"why", info.WhyNotPreferred)
	}
	p.logger.Info("ready", "driver", info.Driver, "isolation", info.Isolation)
}
