package pool

import "time"

// tenure is how long after its use a shelf keeps its last item from others. Without it,
// more sources than there are places would each push out an item just before that was wanted.
const tenure = 5 * time.Minute

// holding is what a shelf has.
type holding struct {
	ready, making int
	idle          time.Duration
	// open is set if an item may be made for it now.
	open bool
}

func (h holding) count() int { return h.ready + h.making }

// choose says which shelf gets the next item, and which gives one up to make room, or -1 for none. The last used comes first.
func choose(shelves []holding, each, total int) (to, from int) {
	to, from = -1, -1
	held := 0
	for i, s := range shelves {
		if held += s.count(); s.open && s.count() < each && (to < 0 || s.count() < shelves[to].count()) {
			to = i
		}
	}
	if to < 0 || held < total {
		return to, -1
	}
	needy := shelves[to]
	for i, s := range shelves {
		richer, stale := s.count() > needy.count()+1, s.idle > tenure && needy.idle <= tenure && needy.count() == 0
		if s.ready > 0 && (richer || stale) && (from < 0 || s.count() >= shelves[from].count()) {
			from = i
		}
	}
	if from < 0 {
		return -1, -1
	}
	return to, from
}
