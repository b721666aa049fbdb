package strategies

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcile/reconcile/internal/fields"
	"github.com/reconcile/reconcile/internal/kinds"
)

// replaceWebhooks is mandatory, except that a webhook that the manifest lacks goes whoever added it.
type replaceWebhooks struct{}

func (replaceWebhooks) Check(manifest *unstructured.Unstructured) error {
	if kind := manifest.GroupVersionKind().GroupKind().String(); kind != kinds.MutatingWebhooks && kind != kinds.ValidatingWebhooks {
		return cannotServe(ReplaceWebhooks, "a MutatingWebhookConfiguration or a ValidatingWebhookConfiguration")
	}
	return nil
}

func (replaceWebhooks) Decide(in Input) (Decision, error) {
	d, err := newDraft(in)
	if err != nil {
		return Decision{}, err
	}
	return d.enforce(func(node fields.Node, holders fields.Owners) bool {
		return node.Section() == "webhooks" && len(node.Path) <= 2 || d.extra(node, holders)
	}), nil
}
