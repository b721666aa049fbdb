package engine

import (
	"testing"
	"time"

	"github.com/reconcile/reconcile/strategies"
)

func TestATruceGrowsAndEndsAfterQuiet(t *testing.T) {
	var r recollection
	now := time.Unix(1e9, 0)
	// repair repairs a field some time after the last truce has ended, and returns the next truce.
	repair := func(path string, after time.Duration) time.Duration {
		if now.Before(r.calmAt) {
			now = r.calmAt
		}
		now = now.Add(after)
		r.countRepair([]strategies.Change{{Path: path}}, now)
		return r.calmAt.Sub(now)
	}
	for _, quiet := range []time.Duration{0, 61 * time.Second} {
		now = r.calmAt.Add(quiet)
		for i, seconds := range []time.Duration{0, 0, 0, 0, 5, 10, 20, 40, 80, 160, 300, 300} {
			if truce := repair("a", time.Second); truce != seconds*time.Second {
				t.Fatalf("after %s of quiet, repair %d: want a truce of %d s, got %s", quiet, i+1, seconds, truce)
			}
		}
	}
	if truce := repair("b", time.Second); truce != 0 {
		t.Errorf("the repair of another field brought a truce of %s", truce)
	}
}
