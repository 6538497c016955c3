package approval

import (
	"bytes"
	"testing"
	"testing/synctest"
)

func TestPausedOutputIsBoundedAndKeepsItsOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var output pausableOutput
		var screen bytes.Buffer
		resume := output.pause()
		first := bytes.Repeat([]byte("a"), maxDeferredBytes)
		writes := 0
		go func() {
			for _, data := range [][]byte{first, []byte("b")} {
				_, _ = output.write(&screen, data) // a buffer takes everything
				writes++
			}
		}()
		synctest.Wait()
		if writes != 1 || screen.Len() != 0 {
			t.Errorf("during the pause, %d writes returned and %d bytes were shown", writes, screen.Len())
		}
		resume()
		synctest.Wait()
		if screen.String() != string(first)+"b" {
			t.Errorf("afterwards, %d bytes were shown, or in another order", screen.Len())
		}
	})
}
