package fields_test

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/applyconfigurations"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"

	"github.com/reconcile/reconcile/internal/fields"
)

func pod(t testing.TB) fields.Node {
	t.Helper()
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(`
apiVersion: v1
kind: Pod
metadata: {labels: {example.com/team: a, "x,y": b}, finalizers: [one, two]}
spec:
  containers:
  - {name: app, image: i, args: [p, q], ports: [{containerPort: 80}, {containerPort: 80, protocol: UDP, name: udp}]}
  - {name: "side car", image: j}
`), object); err != nil {
		t.Fatal(err)
	}
	return fields.ModelOf(applyconfigurations.NewTypeConverter(scheme.Scheme), object.GroupVersionKind()).Root(object)
}

func TestAPathSelects(t *testing.T) {
	root := pod(t)
	for path, want := range map[string]string{
		`kind`:                                   "[Pod]",
		`.kind`:                                  "[Pod]",
		`metadata.labels["example.com/team"]`:    "[a]",
		`metadata.labels['x,y']`:                 "[b]",
		`metadata.finalizers[=two]`:              "[two]",
		`spec.containers[*].image`:               "[i j]",
		`spec.*[1].image`:                        "[j]",
		`spec.containers[0].args[1]`:             "[q]",
		`spec.containers[name="side car"].image`: "[j]",
		`spec.containers[*].ports[containerPort=80,protocol=UDP].name`: "[udp]",
		`spec.containers[*].ports[protocol=TCP].containerPort`:         "[80]",
		`spec.containers[name=absent]`:                                 "[]",
		`spec.containers.image`:                                        "[]",
	} {
		var got []any
		for _, node := range root.Find(path) {
			got = append(got, node.Data)
		}
		if _, err := fields.ParsePattern(path); err != nil || fmt.Sprint(got) != want {
			t.Errorf("%s: want %s, got %v and %v", path, want, got, err)
		}
	}
}

func TestAMalformedPathIsRefused(t *testing.T) {
	for _, path := range []string{"", ".", "a..b", "a.", "a[", "a[]", "a[b]", "a[-1]", `a["b]`, `a["\q"]`, "a b", "a[*]b", "a=b"} {
		if _, err := fields.ParsePattern(path); err == nil || !strings.Contains(err.Error(), fmt.Sprintf("%q", path)) {
			t.Errorf("%q: got %v", path, err)
		}
	}
}

// A path in a report can be pasted into the ignore setting.
func checkPathsLeadBack(t *testing.T, root fields.Node) {
	t.Helper()
	for _, leaf := range root.Leaves() {
		path := fields.Format(leaf.Path)
		if found := root.Find(path); len(found) != 1 || !found[0].Path.Equals(leaf.Path) {
			t.Errorf("%s selects %v", path, found)
		}
	}
}

func TestAReportedPathSelectsItsField(t *testing.T) { checkPathsLeadBack(t, pod(t)) }

func FuzzParsePattern(f *testing.F) {
	for _, seed := range []string{"spec.replicas", "webhooks[*].rules", `a["b.c"]`, "a[b=1,c='d']", "[=x]", "a[99999999999]", "*", "\"\\\n", "é[0]"} {
		f.Add(seed)
	}
	root := pod(f)
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := fields.ParsePattern(text); err != nil && len(root.Find(text)) > 0 {
			t.Errorf("%q is refused, and selects something", text)
		}
		if utf8.ValidString(text) {
			checkPathsLeadBack(t, fields.Model{}.Root(&unstructured.Unstructured{Object: map[string]any{"data": map[string]any{text: 1, text + "x": 2}}}))
		}
	})
}
