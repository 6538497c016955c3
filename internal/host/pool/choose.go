package pool

import "time"

// protectedFor is how long after its use a stock keeps its last item from other stocks. Without this,
// more sources than there are places would each push out an item just before that item was wanted.
const protectedFor = 5 * time.Minute

// level is how full one stock is.
type level struct {
	ready, building int
	// target is how many items the stock should have.
	target   int
	idle     time.Duration
	mayBuild bool
}

func (l level) count() int { return l.ready + l.building }

// choose returns the index of the stock that gets the next item, and of the stock that gives one up to make room.
// Either is -1 for none. The levels are in order of use, the last used first.
func choose(levels []level, total int) (receiver, donor int) {
	receiver = -1
	held := 0
	for i, l := range levels {
		held += l.count()
		if l.mayBuild && l.count() < l.target && (receiver < 0 || l.count() < levels[receiver].count()) {
			receiver = i
		}
	}
	if receiver < 0 || held < total {
		return receiver, -1
	}
	donor = chooseDonor(levels, levels[receiver])
	if donor < 0 {
		return -1, -1
	}
	return receiver, donor
}

// chooseDonor returns the fullest stock that may lose an item to the receiver, or -1.
func chooseDonor(levels []level, receiver level) int {
	donor := -1
	for i, l := range levels {
		muchFuller := l.count() > receiver.count()+1
		outOfUse := l.idle > protectedFor && receiver.idle <= protectedFor && receiver.count() == 0
		if l.ready > 0 && (muchFuller || outOfUse) && (donor < 0 || l.count() >= levels[donor].count()) {
			donor = i
		}
	}
	return donor
}
