package core

import "time"

// EventType names a step in a sandbox's life.
type EventType string

// The types of event. The last five end a sandbox.
const (
	EventCreated        EventType = "created"
	EventAdopted        EventType = "adopted"
	EventPaused         EventType = "paused"
	EventResumed        EventType = "resumed"
	EventHibernated     EventType = "hibernated"
	EventWoken          EventType = "woken"
	EventSnapshotted    EventType = "snapshotted"
	EventForked         EventType = "forked"
	EventReset          EventType = "reset"
	EventNetworkChanged EventType = "network_changed"
	EventWritesChanged  EventType = "writes_changed"
	EventLoggedOut      EventType = "logged_out"
	EventLogoutReported EventType = "logout_reported"
	EventLoginRenewed   EventType = "login_renewed"
	EventLoginRequired  EventType = "login_required"
	EventLoginUnchecked EventType = "login_unchecked"
	EventTakenOver      EventType = "taken_over"
	EventHandedBack     EventType = "handed_back"
	EventCrashed        EventType = "crashed"
	EventRecovered      EventType = "recovered"
	EventDamaged        EventType = "damaged"
	EventSaveFailed     EventType = "save_failed"
	EventHookFailed     EventType = "hook_failed"
	EventLost           EventType = "lost"
	EventDeleted        EventType = "deleted"
	EventExpired        EventType = "expired"
	EventEvicted        EventType = "evicted"
	EventFailed         EventType = "failed"
)

// Event is a step in a sandbox's life, with its reason.
type Event struct {
	// Number counts a sandbox's events from zero. The store assigns it.
	Number     int64     `json:"Number"`
	Time       time.Time `json:"Time"`
	Type       EventType `json:"Type"`
	Reason     string    `json:"Reason"`
	SnapshotID string    `json:"SnapshotID"`
	// Lost is the most running time that a recovered sandbox can have lost.
	Lost time.Duration `json:"Lost"`
}
