package web

import (
	"net/http"
	"slices"
	"testing"
)

func TestASiteIsOfferedOnlyWhatCanBeSearched(t *testing.T) {
	for want, offers := range map[string][][]string{
		"identity": {{"", "bz2"}, {"br"}, {""}},
		"gzip":     {{"", "bz2, gzip"}, {"gzip", "zstd"}},
	} {
		for _, lines := range offers {
			header := http.Header{"Accept-Encoding": lines}
			askForReadable(header)
			if got := header["Accept-Encoding"]; !slices.Equal(got, []string{want}) {
				t.Errorf("%q became %q", lines, got)
			}
		}
	}
}
