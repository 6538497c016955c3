package issuers

import (
	"encoding/asn1"
	"encoding/pem"
	"slices"
	"strconv"
	"testing"

	"cubby/internal/network/gateway/authority"
)

// samples returns a certificate in each form that authorities publish, by the number of certificates in it.
func samples(t testing.TB) map[string]int {
	ca, err := authority.New([]byte("seed"))
	if err != nil {
		t.Fatal(err)
	}
	block, _ := pem.Decode([]byte(ca.PEM()))
	nest := func(class, tag int, parts ...[]byte) []byte {
		der, _ := asn1.Marshal(asn1.RawValue{Class: class, Tag: tag, IsCompound: true, Bytes: slices.Concat(parts...)}) // it always can be
		return der
	}
	sequence := func(parts ...[]byte) []byte { return nest(asn1.ClassUniversal, asn1.TagSequence, parts...) }
	const pkcs7 = "\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x07"
	version, emptySet := []byte{2, 1, 1}, nest(asn1.ClassUniversal, asn1.TagSet)
	certificates := nest(asn1.ClassContextSpecific, 0, block.Bytes, block.Bytes)
	signed := sequence(version, emptySet, sequence([]byte(pkcs7+"\x01")), certificates, emptySet)
	p7c := sequence([]byte(pkcs7+"\x02"), nest(asn1.ClassContextSpecific, 0, signed))
	return map[string]int{ca.PEM(): 1, string(block.Bytes): 1, string(p7c): 2, "<html>": 0, "": 0}
}

func TestParseReadsDERAndPEMAndPKCS7(t *testing.T) {
	for data, want := range samples(t) {
		got, err := parse([]byte(data))
		if len(got) != want || (err == nil) != (want > 0) {
			t.Errorf("%.20q: got %d certificates and %v, want %d", data, len(got), err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for data := range samples(f) {
		f.Add([]byte(data))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		got, err := parse(data)
		if (err == nil) != (len(got) > 0) || len(got) > maxCertificates {
			t.Errorf("got %d certificates and %v", len(got), err)
		}
	})
}

func TestTheCacheBoundsFetches(t *testing.T) {
	var cache Cache
	for i := range maxEntries + 1 {
		_, err := cache.entryFor(strconv.Itoa(i))
		if (err == nil) != (i < maxEntries) {
			t.Fatalf("URL %d: got %v", i, err)
		}
	}
	if _, err := cache.entryFor("0"); err != nil {
		t.Errorf("a known URL: %v", err)
	}
}
