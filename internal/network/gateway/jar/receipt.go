package jar

import (
	"crypto/rand"
	"slices"
)

// maxPendingReplies bounds the replies that wait for a receipt. The reply to a frame's request never gets a receipt.
const maxPendingReplies = 64

// pendingReply holds the cookies of a reply, until it is known whether a browser would have stored them.
//
// Over plain HTTP, a form that another site posts looks the same whether it loads a tab, whose reply sets
// Lax cookies, or a frame, whose reply does not. So the reply sets a Lax marker, the receipt, and its
// cookies go into the jar when a request brings that back.
type pendingReply struct {
	receipt string
	visit   *Visit
	offered []entry
}

func (r request) needsReceipt() bool {
	return !r.secure && r.loadsPage && !r.lax && !r.hasSafeMethod()
}

// deferCookies keeps a reply's cookies aside, and returns the receipt for them.
func (j *Jar) deferCookies(v *Visit, offered []entry) (receipt string) {
	receipt = rand.Text()
	j.mu.Lock()
	defer j.mu.Unlock()
	if len(j.pending) == maxPendingReplies {
		j.pending = slices.Delete(j.pending, 0, 1)
	}
	j.pending = append(j.pending, pendingReply{receipt, v, offered})
	return receipt
}

// redeem stores the cookies that wait for a receipt, if any do.
func (j *Jar) redeem(receipt string) error {
	hasReceipt := func(reply pendingReply) bool { return reply.receipt == receipt }
	j.mu.Lock()
	at := slices.IndexFunc(j.pending, hasReceipt)
	if at < 0 {
		j.mu.Unlock()
		return nil
	}
	reply := j.pending[at]
	j.mu.Unlock()

	// The reply stays listed until it is stored, or a request made at the same time would go without its cookies.
	// Storing it twice changes nothing.
	err := reply.visit.storeAndSave(reply.offered)

	j.mu.Lock()
	defer j.mu.Unlock()
	j.pending = slices.DeleteFunc(j.pending, hasReceipt)
	return err
}
