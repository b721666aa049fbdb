package engine

import (
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/reconcile/reconcile/internal/fields"
)

// kappLabel outlasts an adoption, as do kapp's fields: it writes that label into selectors, which cannot be changed.
const kappLabel = "kapp.k14s.io/app"

// toolMarkedBy names the tool that marks its objects with a label or annotation, if any does.
func toolMarkedBy(key string) string {
	switch key {
	case "meta.helm.sh/release-name":
		return "the Helm release"
	case "kustomize.toolkit.fluxcd.io/name":
		return "the Flux Kustomization"
	case "helm.toolkit.fluxcd.io/name":
		return "the Flux HelmRelease"
	case "argocd.argoproj.io/tracking-id", "argocd.argoproj.io/instance":
		return "the Argo CD application"
	case kappLabel:
		return "the kapp application"
	}
	return ""
}

// isArgoCD is needed beside the marks, because Argo CD can track by a label that anyone uses.
func isArgoCD(owner fields.Owner) bool {
	return owner.Subresource == "" && (owner.Manager == "argocd-controller" || owner.Manager == "argocd-application-controller")
}

// isTool reports whether a manager's fields go to the set that adopts its object.
func isTool(owner fields.Owner) bool {
	return isArgoCD(owner) || slices.Contains([]string{"helm", "helm-controller", "kustomize-controller"}, owner.Manager)
}

// toolMarks names the tool that has marked an object, and returns the marks that adopting it removes.
// A mark that the set itself applied does not count.
func toolMarks(live metav1.Object, ours *fieldpath.Set, adopted bool) (tool string, removable *fieldpath.Set) {
	removable = fieldpath.NewSet()
	find := func(section string, values map[string]string) {
		for _, key := range slices.Sorted(maps.Keys(values)) {
			path := fieldpath.MakePathOrDie("metadata", section, key)
			if toolMarkedBy(key) == "" || ours.Has(path) || key == kappLabel && adopted {
				continue
			}
			if tool = toolMarkedBy(key) + " " + values[key]; key != kappLabel {
				removable.Insert(path)
			}
		}
	}
	find("labels", live.GetLabels())
	find("annotations", live.GetAnnotations())
	return tool, removable
}
