package demoshop

import (
	"bytes"
	"fmt"
	"strings"
)

// Invoice is the bill for one order. Its fields are as the orders page shows them.
type Invoice struct {
	Number, Date, Item, Status, Total string
}

// Invoices returns the account's invoices, newest first. They never change.
func Invoices() []Invoice {
	return []Invoice{
		{"INV-1042", "2026-03-14", "Walnut desk organiser", "On its way", "$128.40"},
		{"INV-1037", "2026-02-02", "Brass reading lamp", "Delivered", "$86.00"},
		{"INV-1029", "2026-01-09", "Linen notebooks, set of 3", "Delivered", "$34.50"},
		{"INV-1016", "2025-11-21", "Stoneware mug", "Delivered", "$19.90"},
	}
}

// FileName is the name that the invoice downloads under.
func (i Invoice) FileName() string { return i.Number + ".pdf" }

var pdfEscapes = strings.NewReplacer(`\`, `\\`, "(", `\(`, ")", `\)`)

// PDF returns exactly the bytes that the shop serves: one A4 page.
func (i Invoice) PDF() []byte {
	var page strings.Builder
	for _, line := range []struct {
		size, x, y int
		text       string
	}{
		{24, 72, 750, "Example Shop"},
		{14, 72, 710, "Invoice " + i.Number},
		{11, 72, 690, "Date: " + i.Date},
		{11, 72, 674, "Billed to: Demo account, " + User},
		{11, 72, 620, i.Item}, {11, 460, 620, i.Total},
		{14, 72, 584, "Total"}, {14, 460, 584, i.Total},
	} {
		fmt.Fprintf(&page, "BT /F1 %d Tf %d %d Td (%s) Tj ET\n", line.size, line.x, line.y, pdfEscapes.Replace(line.text))
	}
	page.WriteString("0.5 w 72 606 m 523 606 l S")
	return assemblePDF(
		"<< /Type /Catalog /Pages 2 0 R >>",
		"<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
		"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 595 842] /Contents 4 0 R /Resources << /Font << /F1 5 0 R >> >> >>",
		fmt.Sprintf("<< /Length %d >>\nstream\n%s\nendstream", page.Len(), page.String()),
		"<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
	)
}

// assemblePDF numbers the objects from 1. The first is the catalogue.
func assemblePDF(objects ...string) []byte {
	// The high bytes mark the file as binary, and show up any copy that treats it as text.
	file := bytes.NewBufferString("%PDF-1.4\n%\xe2\xe3\xcf\xd3\n")
	table := fmt.Sprintf("xref\n0 %d\n0000000000 65535 f \n", len(objects)+1)
	for i, object := range objects {
		table += fmt.Sprintf("%010d 00000 n \n", file.Len())
		fmt.Fprintf(file, "%d 0 obj\n%s\nendobj\n", i+1, object)
	}
	fmt.Fprintf(file, "%strailer\n<< /Size %d /Root 1 0 R >>\nstartxref\n%d\n%%%%EOF\n", table, len(objects)+1, file.Len())
	return file.Bytes()
}
