package writes

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"cubby/internal/core"
	"cubby/internal/storage/store"
)

func readOnly(allowed ...string) core.Writes {
	return core.Writes{Default: core.DenyWrite, Allow: ruleList(allowed...)}
}

func TestARefusalSaysWhatToAskForAndThatWorks(t *testing.T) {
	r := newRig(t, readOnly())
	expect(t, r.send("GET /orders", ""), 201, "")
	const rule = "POST http://shop.example/wiki?id=7&token=* others:text do=save"
	expect(t, r.send("POST /wiki?id=7&token=hunter2", "do=save&text=hello"), 403,
		"Cubby's gateway: POST http://shop.example/wiki?id=7&token=******** was not sent: the profile is read-only, and no rule allows this write. "+
			"If the task needs it, ask the owner to run: cubby profile set shop --allow-write '"+rule+"'")
	expect(t, r.send("POST /wiki/../x", "do=a&do=b"), 403, "its path can be read in more than one way, and it has a field more than once")
	r.setRules(readOnly(rule))
	expect(t, r.send("POST /wiki?id=7&token=other", "do=save&text=bye"), 201, "")
	r.expectReceived("GET /orders", "POST /wiki?id=7&token=other do=save&text=bye")
	record := r.record()
	if len(record) != 3 || record[0].Allowed || record[1].Remedy != "" || !record[2].Allowed || record[2].Status != 201 {
		t.Errorf("the record is %+v", record)
	}
	if suggested := must(r.service.Suggest(t.Context(), sandbox.Tenant, sandbox.ID)); fmt.Sprint(suggested.Allow) != "["+rule+"]" {
		t.Errorf("the suggestion is %v", suggested)
	}
}

func TestTheSiteGetsJustWhatWasJudged(t *testing.T) {
	r := newRig(t, readOnly("POST /cart qty=1"))
	// The gateway drops the headers that Connection names, so the site would get this body with no type.
	expect(t, r.send("POST /cart", "qty=1", "Connection", "Content-Type"), 403, "")
	chunked := request(t.Context(), "POST /cart", "qty=1", "Expect", "100-continue")
	chunked.ContentLength, chunked.Trailer = -1, http.Header{"X-Late": {"&qty=9"}}
	expect(t, do(r.client(), chunked), 201, "")
	withBody := request(t.Context(), "GET /cart", "qty=9")
	withBody.TransferEncoding = []string{"chunked"}
	expect(t, do(r.client(), withBody), 403, "")
	r.expectReceived("POST /cart qty=1")
}

func TestAMaxHoldsUnderConcurrencyAndAfterACrash(t *testing.T) {
	r := newRig(t, readOnly("POST /cart max:3"))
	var sends sync.WaitGroup
	for range 20 {
		sends.Go(func() { r.send("POST /cart", "") })
	}
	sends.Wait()
	r.expectReceived("POST /cart", "POST /cart", "POST /cart")
	check(t, r.gate.journal.save())
	r.start(readOnly("POST /other", "POST /cart max:4"))
	expect(t, r.send("POST /cart", ""), 201, "")
	// Nothing is saved here: a write is stored before it is sent.
	r.gate.journal.takeUnsaved()
	r.start(readOnly("POST /cart max:4"))
	expect(t, r.send("POST /cart", ""), 403, "has reached its max of 4")
	if record := r.record(); len(record) != 22 || !record[20].Allowed {
		t.Errorf("the record has %d entries", len(record))
	}
}

func TestAWriteThatCannotBeRecordedIsNotSent(t *testing.T) {
	r := newRig(t, readOnly("POST /cart max:9"))
	r.gate.journal.sandboxID = "sb-unknown" // which the counts' table refuses
	expect(t, r.send("POST /cart", ""), 503, "could not be recorded")
	r.expectReceived()
}

func TestAWriteIsNeverSentTwice(t *testing.T) {
	r := newRig(t, core.Writes{Default: core.AllowWrite, Allow: ruleList("GET /flaky?_method=POST")})
	// A connection that has been used is the one on which clients repeat a request.
	client := r.client()
	for _, line := range []string{"POST /flaky", "GET /flaky?_method=POST"} {
		expect(t, do(client, request(t.Context(), "GET /", "")), 201, "")
		expect(t, do(client, request(t.Context(), line, "", "Idempotency-Key", "a")), 502, "does not send a write twice")
	}
	r.expectReceived("GET /", "POST /flaky", "GET /", "GET /flaky?_method=POST")
}

func TestBodiesAreBounded(t *testing.T) {
	r := newRig(t, readOnly("POST *"))
	// The stated length is refused before any of the body has come.
	conn := must(net.Dial("tcp", r.address))
	check(t, conn.SetDeadline(time.Now().Add(waitLimit)))
	must(fmt.Fprintf(conn, "POST / HTTP/1.1\r\nHost: shop.example\r\nContent-Length: %d\r\n\r\n", maxBodyBytes+1))
	status := make([]byte, len("HTTP/1.1 413"))
	if _, err := io.ReadFull(conn, status); err != nil || string(status) != "HTTP/1.1 413" {
		t.Errorf("got %q, %v", status, err)
	}
	check(t, conn.Close())
	ctx, release := context.WithCancel(t.Context())
	unstated := &http.Request{Body: io.NopCloser(bytes.NewReader(make([]byte, maxBodyBytes+1))), ContentLength: -1}
	if _, err := readBody(unstated, r.gate.bodies.chargeUntil(ctx)); !errors.Is(err, errBodyTooLarge) {
		t.Errorf("a body of no stated length got %v", err)
	}
	check(t, r.gate.bodies.chargeUntil(ctx).add(maxBodyBytes-1<<20))
	// These few bytes are many fields, which take more than is left.
	expect(t, r.send("POST /", strings.Repeat("a&", 10_000)), 429, "64 MiB")
	expect(t, r.send("GET /", ""), 201, "")
	expect(t, r.send("GET /", "a=1", "Connection", "Upgrade", "Upgrade", "websocket"), 400, "has a body")
	release()
	eventually(t, "room in the budget", func() bool { return r.gate.bodies.used.Load() < maxBodyBytes })
	expect(t, r.send("POST /", "a=1"), 201, "")
	eventually(t, "an empty budget", func() bool { return r.gate.bodies.used.Load() == 0 })
}

func TestAFloodPushesNothingOutOfTheRecord(t *testing.T) {
	r := newRig(t, readOnly("POST /cart"))
	r.send("POST /first", "")
	r.gate.journal.totals.Refused = maxRefusedEntries - 1
	for range 5 {
		r.send("POST /flood", "")
	}
	r.send("POST /cart", "")
	r.gate.journal.totals.Allowed = maxAllowedEntries
	expect(t, r.send("POST /cart", ""), 403, "fills its record")
	record := r.record()
	if len(record) != 4 || !strings.HasSuffix(record[0].URL, "/first") || record[2].Omitted != 5 || !record[3].Allowed {
		t.Errorf("the record is %+v", record)
	}
}

func TestTheRecordIsEncryptedAndOutlivesItsSandbox(t *testing.T) {
	r := newRig(t, readOnly())
	r.send("PROPPATCH /private-path?note="+boundSecret, "")
	r.gate.Close()
	ended := sandbox
	for _, next := range []core.Status{core.Stopping, core.Deleted} {
		from := ended.Status
		ended.Status = next
		check(t, r.store.Sandboxes.Apply(t.Context(), store.Change{From: from, Sandbox: ended}))
	}
	check(t, r.store.Sandboxes.Forget(t.Context(), time.Now().Add(time.Hour)))
	check(t, r.store.Writes.Forget(t.Context(), time.Now().Add(-time.Hour)))
	if record := r.record(); len(record) != 1 || strings.Contains(fmt.Sprintf("%+v", record), boundSecret) {
		t.Errorf("the record is %+v", record)
	}
	if others := must(r.service.List(t.Context(), "other", sandbox.ID, 0, 10)); len(others) > 0 {
		t.Error("another tenant can read the record")
	}
	for _, file := range must(filepath.Glob(r.database + "*")) {
		if content := must(os.ReadFile(file)); bytes.Contains(content, []byte("private-path")) || bytes.Contains(content, []byte("PROPPATCH")) {
			t.Errorf("%s has the request in the clear", file)
		}
	}
	check(t, r.store.Writes.Forget(t.Context(), time.Now().Add(time.Hour)))
	if record := r.record(); len(record) > 0 {
		t.Error("the record is kept for ever")
	}
}
