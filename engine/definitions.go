package engine

import (
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcile/reconcile/engine/internal/cluster"
	"github.com/reconcile/reconcile/engine/manifest"
	"github.com/reconcile/reconcile/internal/kinds"
)

// definitions are the CRDs of an input. They can be megabytes long, so a group's are decoded only
// when one of its kinds is asked for.
type definitions struct {
	objects []*manifest.Object
	groups  map[string]map[schema.GroupVersionKind]definition
}

// A definition is one served version of a CRD.
type definition struct {
	cluster.Resource
	schema map[string]any
}

func (d *definitions) of(gvk schema.GroupVersionKind) (definition, bool) {
	if d.groups == nil {
		d.groups = map[string]map[schema.GroupVersionKind]definition{}
	}
	if d.groups[gvk.Group] == nil && !kinds.BuiltIn(gvk.Group) {
		d.groups[gvk.Group] = map[schema.GroupVersionKind]definition{}
		crd := schema.ParseGroupKind(kinds.CRD)
		for _, object := range d.objects {
			if _, group, _ := strings.Cut(object.Name, "."); group == gvk.Group && object.GVK.GroupKind() == crd {
				d.read(group, object.Content().Object)
			}
		}
	}
	found, ok := d.groups[gvk.Group][gvk]
	return found, ok
}

func (d *definitions) read(group string, crd map[string]any) {
	plural, _ := nested[string](crd, "spec", "names", "plural")
	kind, _ := nested[string](crd, "spec", "names", "kind")
	scope, _ := nested[string](crd, "spec", "scope")
	versions, _ := nested[[]any](crd, "spec", "versions")
	for _, entry := range versions {
		version, _ := entry.(map[string]any)
		if served, _ := nested[bool](version, "served"); !served {
			continue
		}
		name, _ := nested[string](version, "name")
		_, hasStatus := nested[map[string]any](version, "subresources", "status")
		resource := cluster.Resource{
			GVR:  schema.GroupVersionResource{Group: group, Version: name, Resource: plural},
			Kind: kind, Namespaced: scope != "Cluster", HasStatus: hasStatus,
		}
		model, _ := nested[map[string]any](version, "schema", "openAPIV3Schema")
		d.groups[group][resource.GVK()] = definition{resource, model}
	}
}

// nested returns a field without copying it.
func nested[T any](content map[string]any, path ...string) (T, bool) {
	field, _, _ := unstructured.NestedFieldNoCopy(content, path...)
	value, ok := field.(T)
	return value, ok
}

// condition returns the status and message of one of an object's conditions.
func condition(object *unstructured.Unstructured, name string) (status, message string) {
	conditions, _ := nested[[]any](object.Object, "status", "conditions")
	for _, entry := range conditions {
		if found, _ := entry.(map[string]any); found["type"] == name {
			status, _ = found["status"].(string)
			message, _ = found["message"].(string)
		}
	}
	return status, message
}
