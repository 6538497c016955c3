package httpapi

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"

	"cubby/internal/core"
	"cubby/internal/host/capacity"
	"cubby/internal/machine"
)

func TestAnUnforeseenFailureNamesAFullDisk(t *testing.T) {
	const reserve, cause = 100 << 20, "mount /dev/loop3: input/output error"
	for free, want := range map[int64]core.Code{0: core.CodeHostDiskFull, reserve: core.CodeInternal} {
		var log bytes.Buffer
		s := errorPresenter{
			logger: slog.New(slog.NewTextHandler(&log, nil)),
			ledger: capacity.NewLedger(capacity.Limits{DiskReserve: reserve}, func() (machine.Usage, error) { return machine.Usage{Disk: free}, nil }),
		}
		failure := s.present(context.WithValue(t.Context(), exchangeKey{}, &exchange{}), errors.New(cause))
		if failure.Code != string(want) || strings.Contains(failure.Message, cause) {
			t.Errorf("with %d bytes free: %s: %s", free, failure.Code, failure.Message)
		}
		if _, reference, found := strings.Cut(failure.Message, " under "); !found || !strings.Contains(log.String(), reference) || !strings.Contains(log.String(), cause) {
			t.Errorf("%q does not lead to the cause in %q", failure.Message, &log)
		}
	}
}
