package jar

import (
	"crypto/rand"
	"slices"
)

// maxHeldReplies bounds the replies that wait for a receipt. A frame's never gets one.
const maxHeldReplies = 64

// heldReply has the cookies of a reply that a browser may or may not have taken cookies from.
//
// Over plain HTTP, a form that another site posts looks the same whether it loads a tab, whose reply sets
// Lax cookies, or a frame, whose reply does not. So the reply sets a Lax marker, the receipt, and its
// cookies go into the jar when a request brings that back.
type heldReply struct {
	receipt string
	visit   *Visit
	offered []entry
}

func (r request) needsReceipt() bool {
	return !r.secure && r.loadsPage && !r.lax && !r.hasSafeMethod()
}

// holdReply keeps a visit's cookies aside, and returns the receipt for them.
func (j *Jar) holdReply(v *Visit, offered []entry) (receipt string) {
	receipt = rand.Text()
	j.mu.Lock()
	defer j.mu.Unlock()
	if len(j.held) == maxHeldReplies {
		j.held = slices.Delete(j.held, 0, 1)
	}
	j.held = append(j.held, heldReply{receipt, v, offered})
	return receipt
}

// redeem stores the cookies that wait for a receipt, if any do.
func (j *Jar) redeem(receipt string) error {
	j.mu.Lock()
	at := slices.IndexFunc(j.held, func(reply heldReply) bool { return reply.receipt == receipt })
	if at < 0 {
		j.mu.Unlock()
		return nil
	}
	reply := j.held[at]
	j.mu.Unlock()

	// The reply stays listed until it is stored, or a request made at the same time would go without its cookies.
	// Storing it twice changes nothing.
	err := reply.visit.storeAndSave(reply.offered)

	j.mu.Lock()
	defer j.mu.Unlock()
	j.held = slices.DeleteFunc(j.held, func(reply heldReply) bool { return reply.receipt == receipt })
	return err
}
