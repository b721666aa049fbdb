package engine

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/reconcile/reconcile/engine/internal/inventory"
	"github.com/reconcile/reconcile/engine/internal/update"
	"github.com/reconcile/reconcile/internal/fields"
	"github.com/reconcile/reconcile/internal/kinds"
	"github.com/reconcile/reconcile/internal/marks"
	"github.com/reconcile/reconcile/strategies"
)

// hidden stands for a value that may be secret.
const hidden = "(hidden)"

func isSecret(id inventory.ID) bool { return id.GroupKind.String() == kinds.Secret }

// describe turns differences into changes that name their last writer and can be shown.
func describe(t *task, u *update.Update, differences []fields.Difference) []strategies.Change {
	owners, _ := fields.OwnersOf(u.Live) // as they are, and not as the set would inherit them
	var changes []strategies.Change
	for _, d := range differences {
		if metadataKey(d) != marks.Applied || len(differences) == 1 {
			changes = append(changes, strategies.Change{Path: fields.Format(d.Path), From: d.From, To: d.To, Manager: owners.Writer(d.Unit, u.Manager)})
		}
	}
	return redact(t, changes)
}

// metadataKey returns the key of the label or annotation that differs, if that is what does.
func metadataKey(d fields.Difference) string {
	if len(d.Path) == 3 && *d.Path[0].FieldName == "metadata" && d.Path[2].FieldName != nil {
		return *d.Path[2].FieldName
	}
	return ""
}

// byUser reports whether a difference is more than the bookkeeping of reconcile or kubectl.
func byUser(d fields.Difference) bool {
	key := metadataKey(d)
	return !strings.HasPrefix(key, marks.Prefix) && key != corev1.LastAppliedConfigAnnotation
}

// normalisedAway guesses whether the server would drop a difference: it omits most zero values, and
// writes quantities in its own way. It is only for when the server cannot be asked.
func normalisedAway(d fields.Difference) bool {
	if d.From == nil {
		return d.To == false || d.To == "" || d.To == int64(0)
	}
	from, fromErr := resource.ParseQuantity(fmt.Sprint(d.From))
	to, toErr := resource.ParseQuantity(fmt.Sprint(d.To))
	path := fields.Format(d.Path)
	isQuantity := strings.Contains(path, "resources.") || strings.HasPrefix(path, "spec.hard") || strings.HasPrefix(path, "spec.limits")
	return isQuantity && fromErr == nil && toErr == nil && from.Equal(to)
}

// redact hides a Secret's values, and kubectl's copy of any manifest. Paths stay, so keys are named.
func redact(t *task, changes []strategies.Change) []strategies.Change {
	changes = slices.Clone(changes)
	for i, change := range changes {
		public := change.Path == "type" || change.Path == "immutable" || strings.HasPrefix(change.Path, "metadata.labels")
		if public || !isSecret(t.id) && !strings.Contains(change.Path, corev1.LastAppliedConfigAnnotation) {
			continue
		}
		if change.From != nil {
			changes[i].From = hidden
		}
		if change.To != nil {
			changes[i].To = hidden
		}
	}
	return changes
}

// keptReason names the first few fields that are left as they are, and their writers.
func keptReason(changes []strategies.Change, why string) string {
	if len(changes) == 0 {
		return why
	}
	return "left " + nameFields(changes) + ": " + why
}

func nameFields(changes []strategies.Change) string {
	const most = 3
	// Content comes first: a removed variable must not hide behind bookkeeping.
	var content, metadata []strategies.Change
	for _, change := range changes {
		if strings.HasPrefix(change.Path, "metadata.") {
			metadata = append(metadata, change)
		} else {
			content = append(content, change)
		}
	}
	var names []string
	for _, change := range slices.Concat(content, metadata)[:min(len(changes), most)] {
		if change.Manager != "" {
			change.Path += " (by " + change.Manager + ")"
		}
		names = append(names, change.Path)
	}
	if len(changes) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), len(changes)-most)
	}
	return strings.Join(names, ", ")
}
