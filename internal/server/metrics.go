package server

import (
	"cmp"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"cubby/internal/core"
	"cubby/internal/host/capacity"
)

// metrics are the server's Prometheus metrics, and implement host.Observer. No label takes a value that a caller
// chooses, so the number of series is bounded.
type metrics struct {
	registry *prometheus.Registry

	startSeconds, pauseSeconds, requestSeconds *prometheus.HistogramVec
	captureBytes, events, ends, requests       *prometheus.CounterVec
}

func newMetrics(ledger *capacity.Ledger) *metrics {
	m := &metrics{registry: prometheus.NewRegistry()}
	m.registry.MustRegister(collectors.NewGoCollector())
	m.registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))

	m.startSeconds = m.histogram("cubby_sandbox_start_seconds",
		"Time until a sandbox can run a command, by occasion: create, fork, wake, reset or recover.",
		prometheus.ExponentialBuckets(0.025, 2, 12), "occasion")
	m.pauseSeconds = m.histogram("cubby_capture_pause_seconds", "Time that a sandbox was paused for a capture.",
		prometheus.ExponentialBuckets(0.01, 2, 12), "kind")
	m.requestSeconds = m.histogram("cubby_http_request_seconds", "Duration of API requests.",
		prometheus.DefBuckets, "route")

	m.captureBytes = m.counter("cubby_capture_bytes_total", "Bytes of layers written.", "kind")
	m.events = m.counter("cubby_sandbox_events_total", "Sandboxes' events, by type.", "type")
	m.ends = m.counter("cubby_sandboxes_ended_total", "Sandboxes ended, by type of event.", "type")
	m.requests = m.counter("cubby_http_requests_total", "API requests.", "route", "status")

	m.gauge("cubby_sandbox_memory_bytes", "Memory that machines hold and do not share.",
		func() int64 { return ledger.Totals().Memory })
	m.gauge("cubby_sandbox_disk_bytes", "Disk that machines have written.",
		func() int64 { return ledger.Totals().Disk })
	m.gauge("cubby_admission_queue_length", "Creates, wakes and calls that are waiting for room.",
		func() int64 { return int64(ledger.Totals().Queued) })
	return m
}

func (m *metrics) histogram(name, help string, buckets []float64, labels ...string) *prometheus.HistogramVec {
	options := prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}
	return promauto.With(m.registry).NewHistogramVec(options, labels)
}

func (m *metrics) counter(name, help string, labels ...string) *prometheus.CounterVec {
	return promauto.With(m.registry).NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
}

// gauge registers a gauge whose value is read at each scrape.
func (m *metrics) gauge(name, help string, read func() int64) {
	options := prometheus.GaugeOpts{Name: name, Help: help}
	promauto.With(m.registry).NewGaugeFunc(options, func() float64 { return float64(read()) })
}

func (m *metrics) handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}

func (m *metrics) Started(occasion string, elapsed time.Duration) {
	m.startSeconds.WithLabelValues(occasion).Observe(elapsed.Seconds())
}

func (m *metrics) Captured(kind core.SnapshotKind, pause time.Duration, bytes int64) {
	m.pauseSeconds.WithLabelValues(string(kind)).Observe(pause.Seconds())
	m.captureBytes.WithLabelValues(string(kind)).Add(float64(bytes))
}

func (m *metrics) Happened(what core.EventType) { m.events.WithLabelValues(string(what)).Inc() }

func (m *metrics) Ended(how core.EventType) { m.ends.WithLabelValues(string(how)).Inc() }

func (m *metrics) request(route string, status int, elapsed time.Duration) {
	route = cmp.Or(route, "unknown")
	m.requests.WithLabelValues(route, strconv.Itoa(status)).Inc()
	m.requestSeconds.WithLabelValues(route).Observe(elapsed.Seconds())
}
