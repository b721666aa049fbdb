package strategies

import (
	"slices"

	"github.com/reconcile/reconcile/internal/fields"
)

// mandatory enforces every field of the manifest, so that the object ends as a fresh one would.
type mandatory struct{}

func (mandatory) Decide(in Input) (Decision, error) {
	d, err := newDraft(in)
	if err != nil {
		return Decision{}, err
	}
	return d.enforce(d.extra), nil
}

func (d *draft) enforce(unwanted func(fields.Node, fields.Owners) bool) Decision {
	decision := d.decision(unwanted)
	decision.Force = true
	return decision
}

// extra reports whether the extra-fields setting removes content that others added.
func (d *draft) extra(node fields.Node, holders fields.Owners) bool {
	switch d.Settings.ExtraFields {
	case RemoveExtra:
		return true
	case KeepExtra:
		return false
	default:
		// A section that the manifest leaves empty is there to be filled.
		section, stated := d.stated.At(node.Path[:1])
		return stated && !section.Empty() && !slices.ContainsFunc(holders, d.byController)
	}
}
