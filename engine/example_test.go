package engine_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/reconcile/reconcile/engine"
	"github.com/reconcile/reconcile/engine/source"
	"github.com/reconcile/reconcile/strategies"
)

func Example() {
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	if err != nil {
		log.Fatal(err)
	}
	e, err := engine.New(config, engine.Options{Set: "greetings", Prune: new(true)})
	if err != nil {
		log.Fatal(err)
	}
	for _, name := range []string{"hello", "hello", "goodbye"} {
		manifests := source.Reader("inline", strings.NewReader("{apiVersion: v1, kind: ConfigMap, metadata: {name: "+name+"}}"))
		report, err := e.Reconcile(context.Background(), manifests) // or source.Path("manifests")
		if err != nil {
			log.Fatal(err)
		}
		for _, result := range report.Objects {
			fmt.Println(result.Outcome, result.Object())
		}
	}
	// Output:
	// created ConfigMap/default/hello
	// unchanged ConfigMap/default/hello
	// created ConfigMap/default/goodbye
	// pruned ConfigMap/default/hello
}

// neverScaleDown is mandatory, except that it leaves a workload that has more replicas than asked.
type neverScaleDown struct{}

func (neverScaleDown) Decide(in strategies.Input) (strategies.Decision, error) {
	asked, _, _ := unstructured.NestedInt64(in.Manifest.Object, "spec", "replicas")
	if live, _, _ := unstructured.NestedInt64(in.Live.Object, "spec", "replicas"); live > asked {
		return strategies.Decision{
			Withheld: []strategies.Change{{Path: "spec.replicas", From: live, To: asked}},
			Reason:   "scaling down is done by hand",
		}, nil
	}
	return strategies.BuiltIn()[strategies.Mandatory].Decide(in)
}

// A strategy of one's own is offered under a name, which annotations and rules can then choose.
func Example_customStrategy() {
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	if err != nil {
		log.Fatal(err)
	}
	e, err := engine.New(config, engine.Options{Strategies: map[string]strategies.Strategy{"never-scale-down": neverScaleDown{}}})
	if err != nil {
		log.Fatal(err)
	}
	const manifest = `
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db
  annotations: {reconcile/strategy: never-scale-down}
spec:
  replicas: %d
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec: {containers: [{name: db, image: db}]}`
	for _, replicas := range []int{3, 5, 1} {
		report, err := e.Reconcile(context.Background(), source.Reader("db.yaml", strings.NewReader(fmt.Sprintf(manifest, replicas))))
		if err != nil {
			log.Fatal(err)
		}
		result := report.Objects[0]
		fmt.Printf("%s %q\n", result.Outcome, result.Reason)
	}
	// Output:
	// created ""
	// updated ""
	// kept "left spec.replicas: scaling down is done by hand"
}

func ExampleWatcher() {
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	if err != nil {
		log.Fatal(err)
	}
	e, err := engine.New(config, engine.Options{Set: "watched"})
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	manifests := source.Reader("inline", strings.NewReader("{apiVersion: v1, kind: ConfigMap, metadata: {name: watched}}"))
	watcher, err := e.NewWatcher(manifests, engine.WatchOptions{OnPass: func(pass engine.Pass) {
		for _, result := range pass.News {
			fmt.Println(pass.Trigger, result.Outcome, result.Object())
			stop() // a real program goes on until it gets a signal
		}
	}})
	if err != nil {
		log.Print(err)
		return
	}
	watcher.Run(ctx)
	// Output: source created ConfigMap/default/watched
}

func ExampleValidate() {
	manifests := source.Reader("web.yaml", strings.NewReader(`
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  selecter: {app: web}`))
	_, err := engine.Validate(context.Background(), manifests, engine.Options{})
	fmt.Println(err)
	// Output: web.yaml:6: Service/web: unknown field spec.selecter; did you mean "selector"?
}
