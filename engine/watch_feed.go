package engine

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reconcile/reconcile/engine/internal/cluster"
	"github.com/reconcile/reconcile/engine/manifest"
	"github.com/reconcile/reconcile/engine/source"
)

const (
	// still is how long a source must stay the same before it is applied.
	still = 50 * time.Millisecond
	// settled is how long it must stay the same before something's absence from it is believed. A
	// checkout or a copy can pause between files for far longer than a save takes.
	settled = 5 * time.Second
)

// A snapshot is an input that loaded.
type snapshot struct {
	*input
	files []manifest.File
}

// A feed follows a source, and holds its last good snapshot.
type feed struct {
	*Watcher
	src     source.Source
	hints   chan struct{}
	due     chan struct{} // a pass is wanted
	loaded  chan struct{} // closed once there is a snapshot
	catalog atomic.Pointer[cluster.Catalog]

	current   atomic.Pointer[snapshot]
	changedAt atomic.Pointer[time.Time]
	failures  atomic.Int64

	lastRead []manifest.File
	notice   notice
}

func newFeed(w *Watcher, src source.Source) *feed {
	f := &feed{Watcher: w, src: src, hints: make(chan struct{}, 1), due: make(chan struct{}, 1), loaded: make(chan struct{})}
	f.catalog.Store(&cluster.Catalog{})
	f.changedAt.Store(new(time.Now()))
	return f
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (f *feed) run(ctx context.Context) {
	var notifying sync.WaitGroup
	defer notifying.Wait()
	if notifier, ok := f.src.(source.Notifier); ok {
		notifying.Go(func() {
			if err := notifier.Notify(ctx, func() { signal(f.hints) }); err != nil {
				f.options.Logger.Warn("changes to the input cannot be watched, so they are found by the timer", "error", err)
			}
		})
	}
	ticker := time.NewTicker(f.options.Interval)
	defer ticker.Stop()
	for again := time.After(0); ; {
		select {
		case <-ctx.Done():
			return
		case <-f.hints:
		case <-again:
		case <-ticker.C:
			f.refresh(ctx)
			signal(f.due)
			again = f.nextTry()
			continue
		}
		f.refresh(ctx)
		again = f.nextTry()
	}
}

// nextTry is when to read a failing source again, sooner than the timer would.
func (f *feed) nextTry() <-chan time.Time {
	if failures := f.failures.Load(); failures > 0 {
		return time.After(time.Second << min(failures-1, 4))
	}
	return nil
}

// refresh reads the source, and asks for a pass if it holds something new and good.
func (f *feed) refresh(ctx context.Context) {
	files, readErr := f.readStill(ctx)
	last := f.current.Load()
	if readErr == nil && f.failures.Load() == 0 && last != nil && sameFiles(files, last.files) {
		return
	}
	in, err := f.accept(ctx, files, readErr)
	if ctx.Err() != nil {
		return
	}
	if err == nil {
		if last == nil || !sameFiles(files, last.files) || (in.partial == nil) != (last.partial == nil) {
			if f.current.Store(&snapshot{in, files}); last != nil { // the loop begins with a pass by itself
				defer signal(f.due)
			}
		}
		if err = in.partial; last == nil {
			close(f.loaded)
		}
	}
	f.notice.tell(f.options.Logger, "the input cannot be loaded; the last good one stays in force, and nothing is pruned", "the input loads again", err)
	if err != nil {
		f.failures.Add(1)
		f.report(Pass{Trigger: TriggerSource, Err: err})
	} else if f.failures.Swap(0) > 0 {
		signal(f.due) // pruning was put off
	}
}

// readStill reads the source until two reads in a row agree.
func (f *feed) readStill(ctx context.Context) ([]manifest.File, error) {
	for deadline := time.Now().Add(settled); ; {
		select {
		case <-f.hints:
		default:
		}
		files, err := f.src.Read(ctx)
		if f.lastRead != nil && sameFiles(files, f.lastRead) {
			return f.lastRead, err
		}
		f.lastRead = append([]manifest.File{}, files...)
		f.changedAt.Store(new(time.Now()))
		if time.Now().After(deadline) {
			return nil, errors.New("the input keeps changing")
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(still):
		}
	}
}

func sameFiles(a, b []manifest.File) bool {
	return slices.EqualFunc(a, b, func(a, b manifest.File) bool { return a.Name == b.Name && bytes.Equal(a.Data, b.Data) })
}

// accept parses files, and refuses what looks half written beside the last good snapshot.
func (f *feed) accept(ctx context.Context, files []manifest.File, readErr error) (*input, error) {
	in, err := parse(ctx, files, readErr, f.engine.options)
	if err == nil {
		_, err = in.choose(f.catalog.Load())
	}
	last := f.current.Load()
	if err != nil || last == nil {
		return in, err
	}
	for _, file := range files {
		if len(file.Data) == 0 && slices.ContainsFunc(last.objects, func(o *manifest.Object) bool { return o.Source.File == file.Name }) {
			return nil, fmt.Errorf("%s is empty, as a file is while it is being saved; if that is meant, delete it", file.Name)
		}
	}
	if in.set != last.set {
		return nil, fmt.Errorf("the input now names the set %s/%s; to change sets, restart", in.set.Namespace, in.set.Name)
	}
	for _, config := range last.configs {
		lost := !slices.ContainsFunc(in.configs, func(o *manifest.Object) bool { return o.Name == config.Name })
		if lost && f.unsettled() > 0 {
			return nil, fmt.Errorf("the Config %s is gone; its rules stay in force until the input has settled", cmp.Or(config.Name, "without a name"))
		}
	}
	return in, nil
}

// unsettled is how much longer the source has to stay the same to count as settled.
func (f *feed) unsettled() time.Duration { return settled - time.Since(*f.changedAt.Load()) }
