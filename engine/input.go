package engine

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcile/reconcile/engine/internal/cluster"
	"github.com/reconcile/reconcile/engine/internal/inventory"
	"github.com/reconcile/reconcile/engine/internal/rules"
	"github.com/reconcile/reconcile/engine/manifest"
	"github.com/reconcile/reconcile/engine/source"
	"github.com/reconcile/reconcile/internal/marks"
)

// localConfig marks a document that is meant for a tool, and not for the cluster.
const localConfig = "config.kubernetes.io/local-config"

// An input is one snapshot of a source, parsed, with its Configs laid under the options.
type input struct {
	objects []*manifest.Object
	configs []*manifest.Object
	rules   *rules.Config
	partial error // why a part of the source is missing

	set       inventory.Set
	namespace string
	prune     bool
	maxPrune  *int
}

func load(ctx context.Context, src source.Source, options Options) (*input, error) {
	files, err := src.Read(ctx)
	return parse(ctx, files, err, options)
}

// parse makes an input of what a source's Read returned. If it has faults, the error lists all that
// can be found without a cluster, and the input holds the objects that did parse.
func parse(ctx context.Context, files []manifest.File, readErr error, options Options) (*input, error) {
	in := &input{}
	if errors.Is(readErr, source.ErrUnavailable) && len(files) > 0 {
		in.partial, readErr = readErr, nil
	}
	objects, parseErr := manifest.Parse(ctx, files...)
	for _, object := range objects {
		switch local, marked := object.Annotations[localConfig]; {
		case rules.IsConfig(object):
			in.configs = append(in.configs, object)
		case !marked || local == "false":
			in.objects = append(in.objects, object)
		}
	}
	var configErr error
	in.rules, configErr = rules.Merge(in.configs, options.Strategies)
	in.namespace = cmp.Or(options.Namespace, in.rules.Namespace, options.FallbackNamespace, metav1.NamespaceDefault)
	in.set = inventory.Set{
		Name:      cmp.Or(options.Set, in.rules.Set, marks.DefaultSet),
		Namespace: cmp.Or(options.InventoryNamespace, in.rules.InventoryNamespace, in.namespace),
	}
	in.prune, in.maxPrune = *cmp.Or(options.Prune, &in.rules.Prune), cmp.Or(options.MaxPrune, in.rules.MaxPrune)

	if err := errors.Join(readErr, parseErr, configErr); err != nil {
		_, chooseErr := in.choose(&cluster.Catalog{})
		return in, errors.Join(err, chooseErr)
	}
	switch {
	case len(in.objects) == 0 && !options.AllowEmpty:
		return in, errors.New("the input holds no objects; if that is meant, pass --allow-empty")
	case in.prune && !in.set.Named():
		return in, errors.New(`only a named set can be pruned; pass --name, or put "set: NAME" in a Config`)
	}
	return in, nil
}

// digest is the same for two inputs that differ only in layout and in the order of objects.
func (in *input) digest() string {
	var sum [sha256.Size]byte
	for _, object := range slices.Concat(in.configs, in.objects) {
		for i, part := range object.Digest {
			sum[i] += part
		}
	}
	return fmt.Sprintf("%x", sum[:16])
}
