// Package marks names what reconcile stores on the objects that it manages. These names are in
// users' clusters, so they never change.
package marks

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Labels and annotations.
const (
	Prefix = "reconcile/"

	Set        = Prefix + "set"         // label: the set that an object belongs to
	Inventory  = Prefix + "inventory"   // label: the set that a ConfigMap is the inventory of
	Paused     = Prefix + "paused"      // label or annotation, set by an operator
	AutoUpdate = Prefix + "auto-update" // label or annotation, read by the suggested strategy
	Prune      = Prefix + "prune"       // label or annotation
	Applied    = Prefix + "applied"     // annotation: hashes of what the suggested strategy last wrote
	Origin     = Prefix + "origin"      // annotation: Preexisting or Adopted

	// Claiming is never written. It appears only among a set's managed fields, from a claim until
	// the apply that follows it, and so shows that the two were cut apart.
	Claiming = Prefix + "claiming"
)

// Values of the Origin annotation.
const (
	Preexisting = "preexisting" // it was there before the set, which therefore does not prune it
	Adopted     = "adopted"     // --adopt took it, so the set may prune it
)

// DefaultSet is the set of a run that names none.
const DefaultSet = "default"

const managerPrefix = "reconcile:"

// Manager is the field manager of a set.
func Manager(namespace, set string) string { return managerPrefix + namespace + "/" + set }

// SetOf reverses [Manager].
func SetOf(manager string) (namespace, set string, ok bool) {
	if rest, ours := strings.CutPrefix(manager, managerPrefix); ours {
		return strings.Cut(rest, "/")
	}
	return "", "", false
}

// Value reads a mark that may be a label or an annotation. The label wins.
func Value(obj metav1.Object, key string) string {
	if value, ok := obj.GetLabels()[key]; ok {
		return value
	}
	return obj.GetAnnotations()[key]
}

// Says reports whether the label or the annotation of that name has the value. It is for marks that
// protect, where either is enough.
func Says(obj metav1.Object, key, value string) bool {
	return obj.GetLabels()[key] == value || obj.GetAnnotations()[key] == value
}
