package writes

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"

	"golang.org/x/time/rate"

	"cubby/internal/core"
	"cubby/internal/network/gateway/mask"
	"cubby/internal/network/gateway/web"
	"cubby/internal/network/writes/decode"
	"cubby/internal/network/writes/rules"
	"cubby/internal/sys/syncx"
)

// Gate judges one sandbox's requests. It implements web.WriteGate.
type Gate struct {
	service                    *Service
	tenant, sandboxID, profile string
	// rules is nil while the sandbox has none.
	rules   atomic.Pointer[rules.Set]
	journal *journal

	bodies bodyBudget
	// decoders bounds the requests that are being decoded, whose fields can take more memory than their bodies.
	decoders syncx.Semaphore
	// prompts has a token for each request that may yet be put to a person in vain.
	prompts *rate.Limiter
	checks  loginChecks
}

func newGate(service *Service, record core.Sandbox) *Gate {
	return &Gate{
		service: service, tenant: record.Tenant, sandboxID: record.ID, profile: record.Profile,
		journal:  &journal{store: service.store, logger: service.logger, tenant: record.Tenant, sandboxID: record.ID},
		decoders: syncx.NewSemaphore(maxDecoders),
		prompts:  rate.NewLimiter(rate.Every(promptInterval), promptBurst),
	}
}

// SetRules puts a profile's and a sandbox's rules in force. It reports whether there are any.
// If there are none, the gateway must not ask the gate.
func (g *Gate) SetRules(ctx context.Context, profile core.Writes, sandbox core.SandboxWrites) (bool, error) {
	set, err := rules.Parse(profile, sandbox)
	if err != nil {
		return false, err
	}
	if set != nil {
		if err := g.journal.load(ctx); err != nil {
			return false, fmt.Errorf("read the sandbox's record of writes: %w", err)
		}
	}
	g.rules.Store(set)
	return set != nil, nil
}

// Close saves the record. Call it after closing the gateway.
func (g *Gate) Close() {
	g.journal.close()
	g.service.remove(g)
}

// Admit implements web.WriteGate.
func (g *Gate) Admit(ctx context.Context, out *http.Request, secrets mask.Set) (web.Pass, error) {
	a, err := g.attemptFor(ctx, out, secrets)
	if overLimit, isOverLimit := errors.AsType[web.WriteRefusal](err); isOverLimit {
		return nil, g.newAttempt(decode.HTTP(out, nil), secrets).refuse(overLimit.Status, overLimit.Reason)
	}
	if err != nil || a == nil {
		return nil, err
	}
	return a.decide(ctx)
}

// attemptFor reads and decodes a request. It returns nil for a read.
func (g *Gate) attemptFor(ctx context.Context, out *http.Request, secrets mask.Set) (*attempt, error) {
	paid := g.bodies.chargeUntil(out.Context())
	body, err := readBody(out, paid)
	if err != nil {
		return nil, err
	}
	// A page's usual request is cheap to decode, and must not queue behind an upload.
	if len(body)+len(out.URL.RawQuery) > cheapBytes {
		release, err := g.decoders.Acquire(ctx)
		if err != nil {
			return nil, err
		}
		defer release()
	}
	request := decode.HTTP(out, body)
	set := g.rules.Load()
	if set == nil {
		return nil, errRulesRemoved
	}
	match := set.Match(request)
	if match.IsRead() {
		return nil, nil
	}
	if err := paid.add(request.FieldsBytes()); err != nil {
		return nil, err
	}
	a := g.newAttempt(request, secrets)
	a.set, a.match = set, match
	return a, nil
}

// errRulesRemoved ends a request on a connection that the gateway is about to cut.
var errRulesRemoved = web.WriteRefusal{
	Status: http.StatusServiceUnavailable, Reason: "the sandbox's write rules have just been removed; try again",
}

// AdmitStream implements web.WriteGate.
func (g *Gate) AdmitStream(ctx context.Context, host string, port int, misnamed bool) (web.Pass, error) {
	return g.newAttempt(decode.Stream(host, port, misnamed), mask.Set{}).decide(ctx)
}
