package update

import (
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcile/reconcile/engine/internal/cluster"
	"github.com/reconcile/reconcile/internal/fields"
	"github.com/reconcile/reconcile/internal/kinds"
)

// Rehearse forecasts by asking the server. It takes one dry run, and more only if that is refused or
// moves a field that nobody owns.
func (u *Update) Rehearse(ctx context.Context) (Forecast, error) {
	if u.Decision.Own != nil && (!u.Model.Known() || u.hasDuplicates()) {
		// The claim mends an entry at a removed version, and a dry run cannot be preceded by one.
		if forecast, err := u.rehearseApply(ctx); !cluster.RemovedVersion(err) {
			return forecast, err
		}
	}
	want := u.want()
	result, err := u.try(ctx, want)
	if cluster.Invalid(err) {
		want, result, err = u.overcome(ctx, want, err)
	}
	if err != nil {
		return Forecast{}, err
	}
	owned, unowned := u.unwanted(want)
	stale, permanent, err := u.sortUnowned(ctx, unowned, result)
	if err == nil && len(permanent) > 0 {
		result, err = u.try(ctx, u.restore(want, permanent))
	}
	return Forecast{result, fields.Paths(append(owned, stale...))}, err
}

// try returns what the server would make of the live object if it were replaced by want. A dry-run
// apply could not show what a claim removes.
func (u *Update) try(ctx context.Context, want fields.Node) (fields.Node, error) {
	patch, err := u.mergePatch(want, "")
	if err != nil {
		return fields.Node{}, err
	}
	return u.dryRun(ctx, patch)
}

func (u *Update) dryRun(ctx context.Context, patch cluster.Patch) (fields.Node, error) {
	patch.DryRun = true
	result, err := u.Client.PatchWhole(ctx, u.Ref, patch)
	if err == nil && result.GetResourceVersion() != u.Live.GetResourceVersion() {
		err = u.confirmLive(ctx)
	}
	if err != nil {
		return fields.Node{}, err
	}
	return u.Model.Root(result), nil
}

// confirmLive returns a conflict if more than the object's status has changed since it was read, as
// that change would pass for part of the forecast. A lock would starve on a busy status.
func (u *Update) confirmLive(ctx context.Context) error {
	now, err := u.Client.Get(ctx, u.Ref)
	if err == nil && (now == nil || len(u.Differences(u.Model.Root(now))) > 0) {
		return apierrors.NewConflict(u.Ref.GVR.GroupResource(), u.Ref.Name, errors.New("it changed while it was being planned"))
	}
	return err
}

func (u *Update) hasDuplicates() bool {
	return slices.ContainsFunc(u.Model.Root(u.Decision.Own).Check(), func(p fields.Problem) bool { return p.Duplicate })
}

// rehearseApply leaves merging to the server, for when lists cannot be merged here.
func (u *Update) rehearseApply(ctx context.Context) (Forecast, error) {
	result, err := u.dryRun(ctx, cluster.Patch{Type: types.ApplyPatchType, Body: u.Decision.Own, Manager: u.Manager})
	remove := u.Guess().Remove
	return Forecast{result.Without(remove...), remove}, err
}

// CedeAdmitted takes back each difference at which the server gives fresh, a new object, the live
// value: a webhook may rewrite a field at creation only. It reports whether there was any.
func (u *Update) CedeAdmitted(ctx context.Context, fresh *unstructured.Unstructured, differences []fields.Difference) (ceded bool, _ error) {
	probe := fresh.DeepCopy()
	probe.SetName("")
	probe.SetGenerateName(u.Ref.Name + "-")
	admitted, err := u.Client.Create(ctx, u.Ref, probe, u.Manager, true)
	if cluster.Passing(err) || ctx.Err() != nil {
		return false, err
	}
	if err != nil {
		return false, nil // not every object can have a twin
	}
	want, own := u.want(), u.Model.Root(u.Decision.Own)
	for _, d := range differences {
		if node, ok := u.Model.Root(admitted).At(d.Path); ok && node.Content() && node.Equal(fields.Node{Data: d.From}) {
			if want, ceded = want.Carry(u.live(), d.Path), true; own.Has(d.Unit) {
				own = own.Carry(u.live(), d.Path)
			}
		}
	}
	u.Decision.Want, u.Decision.Own = want.Object(), own.Object()
	return ceded, nil
}

// sortUnowned looks at the unowned fields that result did not get back as they were. Each is either
// a stale default, derived from content that is changing, or permanent, such as what admission adds
// only at creation. A default is what the server puts back when nothing else changes.
func (u *Update) sortUnowned(ctx context.Context, unowned []fields.Node, result fields.Node) (stale, permanent []fields.Node, err error) {
	var moved []fields.Node
	for _, top := range unowned {
		top.Walk(func(node fields.Node) bool {
			after, ok := result.At(node.Path)
			if !ok || node.Leaf() && !node.Equal(after) {
				moved = append(moved, node)
			}
			return ok
		})
	}
	if len(moved) == 0 {
		return nil, nil, nil
	}
	baseline, err := u.try(ctx, u.live().Without(fields.Paths(moved)...))
	if cluster.Passing(err) {
		return nil, nil, err
	}
	for _, node := range moved {
		again, derived := baseline.At(node.Path)
		after, _ := result.At(node.Path)
		// A value that differs on every asking, such as a webhook's timestamp, is no default.
		if derived && (again.Equal(node) || again.Equal(after)) || kinds.Lingers(fields.Format(node.Path)) {
			stale = append(stale, node)
		} else {
			permanent = append(permanent, node)
		}
	}
	return stale, permanent, nil
}

// overcome looks for a way to the manifest after the server refused want.
func (u *Update) overcome(ctx context.Context, want fields.Node, refusal error) (_, result fields.Node, err error) {
	// An unowned field may be one that cannot be changed once set.
	if _, unowned := u.unwanted(want); len(unowned) > 0 {
		cautious := u.restore(want, unowned)
		if result, err = u.try(ctx, cautious); !cluster.Invalid(err) {
			return cautious, result, err
		}
		if len(causes(err)) < len(causes(refusal)) {
			want, refusal = cautious, err
		}
	}
	// Another's field may exclude one of ours, as valueFrom does value. Each that goes must cure a fault.
	for progress := u.Decision.Force; progress; {
		progress = false
		for _, rival := range u.rivals(want, causes(refusal)) {
			without := want.Without(rival.Path)
			if result, err = u.try(ctx, without); !cluster.Invalid(err) {
				return without, result, err
			}
			if progress = len(causes(err)) < len(causes(refusal)); progress {
				want, refusal = without, err
				break
			}
		}
	}
	return want, fields.Node{}, refusal
}

// rivals returns the few pieces of others' content that lie nearest to the faults.
func (u *Update) rivals(want fields.Node, faults []metav1.StatusCause) []fields.Node {
	const most = 6
	nearness := func(node fields.Node) (nearest int) {
		address := want.Address(node.Path)
		for _, fault := range faults {
			field, shared := fields.SplitAddress(fault.Field), 0
			for shared < min(len(field), len(address)) && field[shared] == address[shared] {
				shared++
			}
			nearest = max(nearest, shared)
		}
		return nearest
	}
	_, others := u.Owners.Split(u.Manager)
	rivals := slices.DeleteFunc(want.Beyond(u.Model.Root(u.Decision.Own)), func(node fields.Node) bool {
		return !node.Content() || len(others.Within(node.Path)) == 0 || nearness(node) == 0
	})
	slices.SortStableFunc(rivals, func(a, b fields.Node) int { return nearness(b) - nearness(a) })
	return rivals[:min(len(rivals), most)]
}

func causes(err error) []metav1.StatusCause {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && status.ErrStatus.Details != nil {
		return status.ErrStatus.Details.Causes
	}
	return nil
}
