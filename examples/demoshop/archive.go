package demoshop

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

// ArchiveLength is the number of rows on the page /archive.
const ArchiveLength = 150

// archivedInvoices returns the account's old invoices, newest first. They never change.
func archivedInvoices() []Invoice {
	recent := Invoices()
	newest := time.Date(2025, time.October, 1, 0, 0, 0, 0, time.UTC)
	archived := make([]Invoice, ArchiveLength)
	for i := range archived {
		archived[i] = recent[i%len(recent)]
		archived[i].Number = fmt.Sprintf("INV-%04d", ArchiveLength-i)
		archived[i].Date = newest.AddDate(0, 0, -7*i).Format(time.DateOnly)
		archived[i].Status = "Delivered"
	}
	return archived
}

// showArchive lists the old invoices whose number or item contains the query's q.
func (s *Storefront) showArchive(w http.ResponseWriter, r *http.Request) {
	if !s.isSignedIn(r) {
		http.Redirect(w, r, "/login", http.StatusSeeOther)
		return
	}
	wanted := strings.ToLower(r.FormValue("q"))
	found := slices.DeleteFunc(archivedInvoices(), func(invoice Invoice) bool {
		return !strings.Contains(strings.ToLower(invoice.Number+" "+invoice.Item), wanted)
	})
	render(w, r, http.StatusOK, view{Page: "archive", SignedIn: true, Invoices: found})
}
