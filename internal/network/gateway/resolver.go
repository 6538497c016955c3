package gateway

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	maxCachedNames = 4096
	maxAddresses   = 16
	maxCacheTime   = 30 * time.Second
	// defaultCacheTime is for answers that come without a time to live.
	defaultCacheTime = 5 * time.Second
)

var (
	errNoSuchHost = errors.New("no such host")
	// errNoAnswer hides the detail, which names the operator's resolver.
	errNoAnswer = errors.New("the server's DNS resolver gave no answer")
)

const errLookupRate = refusal("too many lookups; slow down")

// An answer without addresses means that the name does not exist.
type answer struct {
	addrs []netip.Addr
	ttl   time.Duration
}

type cachedAnswer struct {
	addrs   []netip.Addr
	expires time.Time
}

// resolver finds a name's addresses, and caches them briefly.
type resolver struct {
	ask   func(ctx context.Context, name string) (answer, error)
	mu    sync.Mutex
	cache map[string]cachedAnswer
}

func newResolver(ask func(context.Context, string) (answer, error)) *resolver {
	return &resolver{ask: ask, cache: map[string]cachedAnswer{}}
}

// lookUp returns at least one address, in the order to try them. The caller
// must not change them. Only what the cache cannot answer is charged to limiter, which may be nil.
func (r *resolver) lookUp(ctx context.Context, name string, limiter *rate.Limiter) ([]netip.Addr, error) {
	r.mu.Lock()
	known := r.cache[name]
	r.mu.Unlock()
	if !time.Now().Before(known.expires) {
		if err := awaitRateLimit(ctx, limiter); err != nil {
			return nil, err
		}
		bounded, cancel := context.WithTimeout(ctx, lookupTimeout)
		defer cancel()
		found, err := r.ask(bounded, name)
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if err != nil {
			return nil, errNoAnswer
		}
		known = cachedAnswer{alternateFamilies(found.addrs), time.Now().Add(min(found.ttl, maxCacheTime))}
		r.remember(name, known)
	}
	if len(known.addrs) == 0 {
		return nil, errNoSuchHost
	}
	return known.addrs, nil
}

func awaitRateLimit(ctx context.Context, limiter *rate.Limiter) error {
	if limiter == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, lookupDelay)
	defer cancel()
	if limiter.Wait(ctx) != nil {
		return errLookupRate
	}
	return nil
}

func (r *resolver) remember(name string, found cachedAnswer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for victim := range r.cache {
		if len(r.cache) < maxCachedNames {
			break
		}
		delete(r.cache, victim)
	}
	r.cache[name] = found
}

// alternateFamilies keeps a broken family from using up the attempts.
// IPv4 goes first, because many hosts have an IPv6 address and no route.
func alternateFamilies(addrs []netip.Addr) []netip.Addr {
	var four, six, ordered []netip.Addr
	for _, addr := range addrs {
		addr = plainAddress(addr)
		if addr.Is4() {
			four = append(four, addr)
		} else {
			six = append(six, addr)
		}
	}
	for i := range max(len(four), len(six)) {
		for _, family := range [][]netip.Addr{four, six} {
			if i < len(family) && len(ordered) < maxAddresses && !slices.Contains(ordered, family[i]) {
				ordered = append(ordered, family[i])
			}
		}
	}
	return ordered
}
