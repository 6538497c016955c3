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

// metrics implements host.Observer. No label takes a value that a caller chooses.
type metrics struct {
	registry       *prometheus.Registry
	starts, pauses *prometheus.HistogramVec
	stored, events *prometheus.CounterVec
	ends           *prometheus.CounterVec
	requests       *prometheus.CounterVec
	duration       *prometheus.HistogramVec
}

func newMetrics(ledger *capacity.Ledger) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	add := promauto.With(registry)
	m := &metrics{
		registry: registry,
		starts: add.NewHistogramVec(prometheus.HistogramOpts{
			Name: "cubby_sandbox_start_seconds", Help: "Time until a sandbox can run a command, by occasion: create, fork, wake, reset or recover.",
			Buckets: prometheus.ExponentialBuckets(0.025, 2, 12),
		}, []string{"occasion"}),
		pauses: add.NewHistogramVec(prometheus.HistogramOpts{
			Name: "cubby_capture_pause_seconds", Help: "Time that a sandbox stood still for a capture.", Buckets: prometheus.ExponentialBuckets(0.01, 2, 12),
		}, []string{"kind"}),
		stored:   add.NewCounterVec(prometheus.CounterOpts{Name: "cubby_capture_bytes_total", Help: "Bytes of layers written."}, []string{"kind"}),
		events:   add.NewCounterVec(prometheus.CounterOpts{Name: "cubby_sandbox_events_total", Help: "Sandboxes' events, by type."}, []string{"type"}),
		ends:     add.NewCounterVec(prometheus.CounterOpts{Name: "cubby_sandboxes_ended_total", Help: "Sandboxes ended, by type of event."}, []string{"type"}),
		requests: add.NewCounterVec(prometheus.CounterOpts{Name: "cubby_http_requests_total", Help: "API requests."}, []string{"route", "status"}),
		duration: add.NewHistogramVec(prometheus.HistogramOpts{Name: "cubby_http_request_seconds", Help: "Duration of API requests."}, []string{"route"}),
	}
	m.gauge("cubby_sandbox_memory_bytes", "Memory that machines hold and do not share.", func() int64 { return ledger.Totals().Memory })
	m.gauge("cubby_sandbox_disk_bytes", "Disk that machines have written.", func() int64 { return ledger.Totals().Disk })
	m.gauge("cubby_admission_queue_length", "Creates that are waiting for room.", func() int64 { return int64(ledger.Totals().Queued) })
	return m
}

func (m *metrics) gauge(name, help string, read func() int64) {
	m.registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(read()) }))
}

func (m *metrics) handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}

func (m *metrics) Started(occasion string, elapsed time.Duration) {
	m.starts.WithLabelValues(occasion).Observe(elapsed.Seconds())
}

func (m *metrics) Captured(kind core.SnapshotKind, pause time.Duration, bytes int64) {
	m.pauses.WithLabelValues(string(kind)).Observe(pause.Seconds())
	m.stored.WithLabelValues(string(kind)).Add(float64(bytes))
}

func (m *metrics) Happened(what core.EventType) { m.events.WithLabelValues(string(what)).Inc() }

func (m *metrics) Ended(how core.EventType) { m.ends.WithLabelValues(string(how)).Inc() }

func (m *metrics) request(route string, status int, elapsed time.Duration) {
	route = cmp.Or(route, "unknown")
	m.requests.WithLabelValues(route, strconv.Itoa(status)).Inc()
	m.duration.WithLabelValues(route).Observe(elapsed.Seconds())
}
