package engine

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcile/reconcile/engine/internal/cluster"
	"github.com/reconcile/reconcile/engine/internal/inventory"
	"github.com/reconcile/reconcile/engine/internal/rules"
	"github.com/reconcile/reconcile/engine/internal/update"
	"github.com/reconcile/reconcile/internal/kinds"
	"github.com/reconcile/reconcile/internal/marks"
	"github.com/reconcile/reconcile/strategies"
)

// recreateBarred says how to allow deleting and creating an object, or is "" if that is allowed.
func recreateBarred(t *task, live metav1.Object) string {
	protects := kinds.Of(t.id.GroupKind).Protected
	switch prune := pruneMark(live, t.settings[rules.Prune].Text); {
	case prune == "false":
		return `it could be deleted and created anew, but it is marked prune: "false"`
	case marks.Value(live, marks.AutoUpdate) == "false":
		return "it could be deleted and created anew, but an operator owns it; label it " + marks.AutoUpdate + "=true"
	case t.settings.Is(rules.Create, rules.Never):
		return "it could be deleted and created anew, but create is never"
	case protects != "" && (prune != "true" || !t.settings.Is(rules.Recreate, "true")):
		return fmt.Sprintf(`to delete it, with %s, and create it anew, annotate its manifest reconcile/recreate: "true" and reconcile/prune: "true"`, protects)
	case !t.settings.Is(rules.Recreate, "true"):
		return `to delete it and create it anew, annotate its manifest reconcile/recreate: "true"`
	}
	return ""
}

// planRecreate replaces an object that cannot be updated, once the server has shown that it would
// accept the replacement: a dry-run create then fails only because the name is taken.
func (p *pass) planRecreate(ctx context.Context, t *task, u *update.Update, changes []strategies.Change, refusal error) (step, error) {
	replacement, err := p.fresh(ctx, t, false)
	if err != nil {
		return step{}, err
	}
	switch _, err = p.client.Create(ctx, u.Ref, replacement, u.Manager, true); {
	case err == nil: // it was deleted meanwhile
		return step{}, apierrors.NewConflict(t.resource.GVR.GroupResource(), t.Name, refusal)
	case !apierrors.IsAlreadyExists(err) && (cluster.Passing(err) || recreateBarred(t, u.Live) == ""):
		return step{}, err
	case !apierrors.IsAlreadyExists(err):
		return step{}, refusal
	}
	if way := recreateBarred(t, u.Live); way != "" {
		return step{}, &advised{refusal, way}
	}
	result := t.outcome(Recreated, "the server does not allow this change to the existing object")
	result.Changes = slices.Concat(changes, describe(t, u, u.Bystanders()))
	s, err := p.creation(ctx, t, result)
	create := s.write
	s.write = func(ctx context.Context) (metav1.Object, error) {
		// If the pass is cut short after the delete, the next must not take the absence for deliberate.
		if !t.settings.Is(rules.Create, rules.Always) {
			p.inventory.Update(t.id, func(entry *inventory.Entry) { entry.Existed = false })
			if err := p.inventory.Save(ctx); err != nil {
				return nil, err
			}
		}
		if err := p.client.Delete(ctx, u.Ref, u.Live); err != nil {
			return nil, err
		}
		t.deleted = true
		return create(ctx)
	}
	return s, err
}
