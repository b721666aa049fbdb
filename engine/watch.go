package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reconcile/reconcile/engine/source"
)

// DefaultInterval is the default of [WatchOptions].Interval.
const DefaultInterval = time.Minute

// WatchOptions configure a [Watcher].
type WatchOptions struct {
	// Interval is the time between passes when nothing else starts one.
	Interval time.Duration
	// LeaderElect makes the Watcher act only while it holds the set's Lease.
	LeaderElect bool
	// Logger gets what concerns the loop itself. If nil, nothing is logged.
	Logger *slog.Logger
	// OnPass, if set, is called after every pass, by one goroutine at a time.
	OnPass func(Pass)
}

// A Trigger is what started a pass.
type Trigger string

// The triggers.
const (
	TriggerSource Trigger = "source" // the input changed, or was read for the first time
	TriggerDrift  Trigger = "drift"  // one object changed, and the pass is of it alone
	TriggerTimer  Trigger = "timer"
	TriggerAPI    Trigger = "api"   // a CRD changed
	TriggerRetry  Trigger = "retry" // an earlier pass left work
)

// A Pass is one turn of a [Watcher].
type Pass struct {
	Trigger Trigger
	// Report is nil if Err is set: the input, the cluster or the inventory could not be used.
	Report *Report
	Err    error
	// News are the results that a person has not been told yet: every write, and each other outcome
	// but unchanged when it first appears.
	News []Result
}

// Repairs returns the writes that undid drift, as against those that a new input asked for.
func (p Pass) Repairs() (repairs []Result) {
	for _, result := range p.News {
		if (p.Trigger == TriggerDrift || p.Trigger == TriggerTimer) && result.writes && result.Outcome != Kept && result.Outcome != Pruned {
			repairs = append(repairs, result)
		}
	}
	return repairs
}

// A Watcher keeps a cluster matching a source: it runs a pass when the source changes, when an
// object drifts, when a CRD changes, and on a timer that covers whatever those miss.
type Watcher struct {
	engine  *Engine
	options WatchOptions
	feed    *feed

	reporting sync.Mutex
	started   atomic.Bool               // a pass has been completed, or the Watcher stands by
	beat      atomic.Pointer[time.Time] // the loop's last progress; nil while it is not running
}

// NewWatcher returns a Watcher. Run starts it.
func (e *Engine) NewWatcher(src source.Source, options WatchOptions) (*Watcher, error) {
	if e.options.DryRun || e.options.Wait || options.Interval < 0 {
		return nil, errors.New("watching needs a positive interval, and can neither be a dry run nor wait for readiness")
	}
	options.Interval = cmp.Or(options.Interval, DefaultInterval)
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	w := &Watcher{engine: e, options: options}
	w.feed = newFeed(w, src)
	return w, nil
}

// Run watches until ctx ends, and returns once the writes under way are finished. Nothing else ends
// it: a source or a cluster that fails is tried again. Call it once.
func (w *Watcher) Run(ctx context.Context) {
	defer w.engine.client.CloseIdle()
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { w.feed.run(ctx) })
	select {
	case <-ctx.Done():
	case <-w.feed.loaded:
		if w.options.LeaderElect {
			w.campaign(ctx)
		} else {
			w.lead(ctx)
		}
	}
}

// Healthy returns an error if the loop has made no progress for longer than a pass can explain.
func (w *Watcher) Healthy() error {
	if beat := w.beat.Load(); beat != nil && time.Since(*beat) > 2*w.options.Interval+w.engine.options.Timeout {
		return fmt.Errorf("no progress for %s", time.Since(*beat).Round(time.Second))
	}
	return nil
}

// Ready returns an error until the first pass is done, and while the source keeps failing. A standby
// with a good input is ready.
func (w *Watcher) Ready() error {
	const tolerated = 4
	switch failures := w.feed.failures.Load(); {
	case failures > tolerated:
		return fmt.Errorf("the input could not be loaded %d times in a row", failures)
	case !w.started.Load():
		return errors.New("no pass has been completed yet")
	}
	return nil
}

func (w *Watcher) progressed() { w.beat.Store(new(time.Now())) }

func (w *Watcher) report(pass Pass) {
	w.reporting.Lock()
	defer w.reporting.Unlock()
	if w.options.OnPass != nil {
		w.options.OnPass(pass)
	}
}

// notice logs a warning unless it is the same as the last one of its kind, so that a lasting fault
// is told once.
type notice struct{ last string }

func (n *notice) tell(log *slog.Logger, message, recovered string, err error) {
	switch {
	case err != nil && err.Error() != n.last:
		n.last = err.Error()
		log.Warn(message, "error", err)
	case err == nil && n.last != "":
		n.last = ""
		log.Info(recovered)
	}
}
