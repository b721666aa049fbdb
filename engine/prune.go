package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcile/reconcile/engine/internal/cluster"
	"github.com/reconcile/reconcile/engine/internal/inventory"
	"github.com/reconcile/reconcile/internal/kinds"
)

// An orphan is an object that the inventory lists and the manifests no longer hold.
type orphan struct {
	id     inventory.ID
	ref    cluster.Ref
	stage  kinds.Stage
	live   *unstructured.Unstructured // nil once it is known to be gone
	result Result                     // without an outcome, there is nothing to tell
	// patched is true of another's object, which like any other does not keep its Namespace from going.
	patched bool
}

func (o *orphan) settle(outcome Outcome, reason string) {
	o.result = Result{
		APIVersion: o.ref.GVR.GroupVersion().String(), Kind: o.id.Kind, Namespace: o.id.Namespace, Name: o.id.Name,
		Outcome: outcome, Reason: reason, writes: outcome == Pruned,
	}
}

func (o *orphan) doomed() bool { return o.result.Outcome == Pruned }

// findOrphans looks at the inventory as it was before this pass, so that what a concurrent run adds
// is never taken for an orphan.
func (p *pass) findOrphans() {
	if !p.want.set.Named() || len(p.options.Only) > 0 || p.want.partial != nil || p.pruneLater {
		return
	}
	ids := p.inventory.IDs()
	p.setSize = len(ids)
	for _, id := range ids {
		if p.orphaned(id) {
			p.orphans = append(p.orphans, &orphan{id: id, stage: kinds.Of(id.GroupKind).Stage})
		}
	}
	slices.SortFunc(p.orphans, func(a, b *orphan) int { return cmp.Or(cmp.Compare(b.stage, a.stage), a.id.Compare(b.id)) })
}

func (p *pass) orphaned(id inventory.ID) bool {
	// While a kind is not served its scope is unknown, and its targets have a guessed namespace.
	guessed := p.byID[inventory.ID{GroupKind: id.GroupKind, Namespace: cmp.Or(id.Namespace, p.want.namespace), Name: id.Name}]
	return p.byID[id] == nil && (guessed == nil || guessed.addressable)
}

// prune judges every orphan before it deletes any, and then deletes in reverse order of stage.
func (p *pass) prune(ctx context.Context) {
	if len(p.orphans) == 0 {
		return
	}
	desired := map[types.UID]bool{}
	for _, t := range p.tasks {
		desired[t.seen.uid] = true
	}
	persist := func(o *orphan, try func() error) {
		if err := cluster.Persist(ctx, p.deadline, try); err != nil {
			if refusal, ok := errors.AsType[*apierrors.StatusError](err); ok && isSecret(o.id) {
				err = withoutValues(refusal)
			}
			o.settle(Failed, "pruning it: "+shorten(err.Error()))
			o.result.Err = err
		}
	}
	each(ctx, p, p.orphans, func(o *orphan) { persist(o, func() error { return p.judgeOrphan(ctx, o, desired) }) })
	p.guardReplaced()
	p.guardContainers()
	p.hold(p.brake())
	if p.options.DryRun {
		return
	}
	for _, stage := range groupBy(p.orphans, func(o *orphan) kinds.Stage { return o.stage }) {
		if stage[0].stage == kinds.Containers {
			p.guardContainers() // again, for what has failed to go meanwhile
		}
		doomed := slices.DeleteFunc(stage, func(o *orphan) bool { return !o.doomed() })
		for _, o := range doomed {
			o.settle(Orphaned, "the pass was interrupted")
		}
		each(ctx, p, doomed, func(o *orphan) { persist(o, p.deleter(ctx, o, desired)) })
	}
}

// deleter returns a function that deletes an orphan as it was judged. When called again, because the
// object changed or a reply was lost, it judges anew first.
func (p *pass) deleter(ctx context.Context, o *orphan, desired map[types.UID]bool) func() error {
	sent := false
	return func() error {
		if sent {
			if err := p.judgeOrphan(ctx, o, desired); err != nil || o.live != nil && o.live.GetDeletionTimestamp() == nil && !o.doomed() {
				return err
			}
		}
		if sent = true; o.live != nil && o.live.GetDeletionTimestamp() == nil {
			if err := p.client.Delete(context.WithoutCancel(ctx), o.ref, o.live); err != nil {
				return err
			}
		}
		o.settle(Pruned, "")
		_ = p.confirmGone(ctx, o) // if that cannot be told now, the entry stays for the next pass
		return nil
	}
}

// confirmGone drops an orphan's entry if its object no longer exists.
func (p *pass) confirmGone(ctx context.Context, o *orphan) error {
	live, err := p.client.Get(ctx, o.ref)
	if err != nil {
		return err
	}
	if o.live = live; live == nil {
		p.inventory.Drop(o.id)
	}
	return nil
}

// brake says why nothing may be pruned in this pass, if that is so.
func (p *pass) brake() string {
	doomed := 0
	for _, o := range p.orphans {
		if o.doomed() {
			doomed++
		}
	}
	const few, share = 10, 4
	exceeded := doomed > few && doomed*share > p.setSize && !p.deleting
	if p.want.maxPrune != nil {
		exceeded = doomed > *p.want.maxPrune
	}
	switch {
	case !p.want.prune:
		return "pruning is off; to delete it, pass --prune"
	case p.count(Failed) > 0 || slices.ContainsFunc(p.tasks, func(t *task) bool { return t.pending }):
		return "nothing is pruned in a pass in which an object failed"
	case exceeded:
		reason := fmt.Sprintf("pruning %d of the set's %d objects is over the limit; to allow it, pass --max-prune %d", doomed, p.setSize, doomed)
		p.errors = append(p.errors, reason)
		return reason
	}
	return ""
}

func (p *pass) hold(reason string) {
	for _, o := range p.orphans {
		if reason != "" && o.doomed() {
			o.settle(Orphaned, reason)
		}
	}
}
