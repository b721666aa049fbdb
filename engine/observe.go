package engine

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcile/reconcile/engine/internal/cluster"
	"github.com/reconcile/reconcile/engine/internal/inventory"
	"github.com/reconcile/reconcile/internal/marks"
)

// A sighting is what a pass keeps of a live object's metadata.
type sighting struct {
	stamp, version string
	uid            types.UID
	labelled       bool
}

func (t *target) sighting(live metav1.Object, set inventory.Set) sighting {
	return sighting{t.stamp(live), live.GetResourceVersion(), live.GetUID(), live.GetLabels()[marks.Set] == set.Name}
}

// A listing is the metadata LIST of one kind. Its fields may be read once done is closed.
type listing struct {
	done    chan struct{}
	seen    map[inventory.ID]sighting
	hanging error
}

// observe starts one metadata LIST for each kind. They only spare reading objects whole, so an
// object that a LIST misses, for whatever reason, is simply read by name.
func (p *pass) observe(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	p.listings = map[schema.GroupVersionKind]*listing{}
	for _, tasks := range groupBy(p.tasks, func(t *task) schema.GroupVersionKind { return t.GVK }) {
		first, namespaces := tasks[0].target, map[string]bool{}
		if !first.served || p.options.Verify {
			continue
		}
		for _, t := range tasks {
			namespaces[t.id.Namespace] = true
		}
		l := &listing{done: make(chan struct{}), seen: make(map[inventory.ID]sighting, len(tasks))}
		p.listings[first.GVK] = l
		running.Go(func() {
			defer close(l.done)
			defer p.takeSlot()()
			if err := p.list(ctx, l, first.resource, slices.Sorted(maps.Keys(namespaces))); errors.Is(err, context.DeadlineExceeded) {
				l.hanging = err
			}
		})
	}
	return func() {
		cancel()
		running.Wait()
	}
}

func (p *pass) list(ctx context.Context, l *listing, resource cluster.Resource, namespaces []string) error {
	kind := resource.GVK().GroupKind()
	listIn := func(namespace string) error {
		return p.client.ListMetadata(ctx, cluster.Ref{Resource: resource, Namespace: namespace}, p.want.set.Selector(), func(live metav1.Object) {
			if t := p.want.byID[inventory.ID{GroupKind: kind, Namespace: live.GetNamespace(), Name: live.GetName()}]; t != nil {
				l.seen[t.id] = t.sighting(live, p.want.set)
			}
		})
	}
	if len(namespaces) > 1 {
		if err := listIn(metav1.NamespaceAll); !apierrors.IsForbidden(err) {
			return err
		}
	}
	for _, namespace := range namespaces {
		if err := listIn(namespace); err != nil && !apierrors.IsForbidden(err) {
			return err
		}
	}
	return nil
}

// groupBy splits items by key, keeping the order in which keys and items first appear.
func groupBy[T any, K comparable](items []T, key func(T) K) (groups [][]T) {
	index := map[K]int{}
	for _, item := range items {
		i, ok := index[key(item)]
		if !ok {
			i, index[key(item)], groups = len(groups), len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], item)
	}
	return groups
}
