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

const minRetry, maxRetry = 15 * time.Second, 15 * time.Minute

// preparer readies templates at the start, and says how far it has come.
type preparer struct {
	templates *template.Catalog
	logger    *slog.Logger

	mu sync.Mutex
	// progress is empty once all are ready.
	progress string
}

func newPreparer(templates *template.Catalog, logger *slog.Logger) *preparer {
	return &preparer{templates: templates, logger: logger, progress: "the server is starting"}
}

func (p *preparer) ready() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.progress == "" {
		return nil
	}
	return core.Errorf(core.CodeNotReady, "%s", p.progress)
}

func (p *preparer) report(progress string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.progress = progress
}

// run tries until it succeeds: a mirror that is down may come back.
func (p *preparer) run(ctx context.Context, names []string) {
	for _, name := range names {
		for retry := minRetry; ; retry = min(2*retry, maxRetry) {
			err := p.prepare(ctx, name)
			if ctx.Err() != nil {
				return
			}
			if err == nil {
				break
			}
			// As text, so that the log keeps the guest's words: a built-in template has nothing of a tenant's.
			p.logger.Error("could not prepare a template", "template", name, "error", err.Error(), "retry_in", retry.String())
			// The cause stays out of this, which needs no key to read.
			p.report("template " + name + " could not be prepared, and will be tried again; see the server's log, or run: cubby template prepare " + name)
			select {
			case <-ctx.Done():
				return
			case <-time.After(retry):
			}
		}
	}
	p.report("")
	if len(names) > 0 {
		p.announce(ctx)
	}
}

func (p *preparer) prepare(ctx context.Context, name string) error {
	p.report("template " + name + " is being prepared, which takes minutes the first time; to watch, run: cubby template prepare " + name)
	job, err := p.templates.Prepare(ctx, core.DefaultTenant, name)
	if err != nil {
		return err
	}
	build, err := job.Follow(ctx, true, func(line string) error {
		p.logger.Info("preparing", "template", name, "step", strings.TrimSpace(line))
		return nil
	})
	if err == nil && build.Status == core.BuildFailed {
		return errors.New(build.Error)
	}
	return err
}

func (p *preparer) announce(ctx context.Context) {
	info, err := p.templates.DriverInfo(ctx)
	if err != nil {
		return // the server is stopping
	}
	if info.Isolation == core.Emulated {
		p.logger.Warn("guests are emulated, which is slow and is no security boundary", "why", info.Note)
	}
	if info.Isolation == core.KVM && info.WhyNotPreferred != "" {
		p.logger.Warn("guests are not on Firecracker, so they have no jail and no rate limits", "why", info.WhyNotPreferred)
	}
	p.logger.Info("ready", "driver", info.Driver, "isolation", info.Isolation)
}
