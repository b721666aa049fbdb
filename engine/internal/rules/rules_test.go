package rules_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/reconcile/reconcile/engine/internal/rules"
	"github.com/reconcile/reconcile/engine/manifest"
	"github.com/reconcile/reconcile/strategies"
)

func parse(t *testing.T, documents ...string) []*manifest.Object {
	t.Helper()
	objects, err := manifest.Parse(t.Context(), manifest.File{Name: "m.yaml", Data: []byte(strings.Join(documents, "\n---\n"))})
	if err != nil {
		t.Fatal(err)
	}
	return objects
}

func config(name, rest string) string {
	return "apiVersion: reconcile/v1\nkind: Config\nmetadata: {name: " + name + "}\n" + rest
}

func choose(t *testing.T, object string, configs ...string) rules.Settings {
	t.Helper()
	merged, err := rules.Merge(parse(t, configs...), strategies.BuiltIn())
	if err != nil {
		t.Fatal(err)
	}
	settings, _, err := merged.Choose(parse(t, object)[0], "team-a")
	if err != nil {
		t.Fatal(err)
	}
	return settings
}

func TestMatch(t *testing.T) {
	const object = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, labels: {tier: front}}}"
	for match, want := range map[string]bool{
		"{}": true, "{kind: Deployment}": true, "{kind: deployment}": true, "{kind: Deploy}": false, "{group: apps}": true, `{group: ""}`: false, `{group: "a*"}`: true,
		`{namespace: "team-?"}`: true, "{namespace: team}": false, `{name: "w*", kind: Service}`: false,
		"{labels: {tier: front}}": true, "{labels: {tier: back}}": false, `{labels: {absent: ""}}`: false,
	} {
		if got := choose(t, object, config("a", "rules: [{match: "+match+", optional: true}]")).Is(rules.Optional, "true"); got != want {
			t.Errorf("%s: want %t", match, want)
		}
	}
}

func TestAnnotationBeatsRuleBeatsBuiltIn(t *testing.T) {
	settings := choose(t, "{apiVersion: batch/v1, kind: Job, metadata: {name: x, annotations: {reconcile/prune: 'true'}}}",
		config("b", "rules: [{match: {}, extra-fields: keep, prune: false}]"),
		config("a", "rules: [{match: {}, extra-fields: remove, create: once}]"))
	for name, want := range map[rules.Name]string{
		rules.Prune: "true by annotation", rules.ExtraFields: "keep by rule 1 of Config b", rules.Create: "once by rule 1 of Config a",
		rules.Recreate: "true by default for Job", rules.Strategy: "mandatory by default",
	} {
		if got := settings[name].Text + " by " + settings[name].By; got != want {
			t.Errorf("%s: want %q, got %q", name, want, got)
		}
	}
}

func TestLaterConfigsWinKeyByKey(t *testing.T) {
	merged, err := rules.Merge(parse(t, config("b", "prune: false\nnamespace: late"), config("a", "set: early\nprune: true\nnamespace: early")), nil)
	if err != nil || merged.Set != "early" || merged.Namespace != "late" || merged.Prune {
		t.Errorf("got %+v and %v", merged, err)
	}
}

func TestIgnoreTakesAListOrText(t *testing.T) {
	want := []string{"a.b", "c[d=1,e=2]", `f["g\"["]`, `h["i], j"]`, "k"}
	const object = "{apiVersion: v1, kind: Pod, metadata: {name: x, annotations: {%s}}}"
	for form, settings := range map[string]rules.Settings{
		"a rule":        choose(t, fmt.Sprintf(object, ""), config("a", "rules: [{match: {}, ignore: ['"+strings.Join(want, "', '")+"']}]")),
		"commas":        choose(t, fmt.Sprintf(object, "reconcile/ignore: '"+strings.Join(want, ",")+"'")),
		"several lines": choose(t, fmt.Sprintf(object, fmt.Sprintf("reconcile/ignore: %q", strings.Join(want, "\r\n")+"\n"))),
	} {
		if got := settings.ForStrategy().Ignore; !slices.Equal(got, want) {
			t.Errorf("%s: got %q", form, got)
		}
	}
}

func TestAFaultyConfigIsRefusedAtItsLine(t *testing.T) {
	for rest, want := range map[string]string{
		"prune: sometimes":                                        "m.yaml:4: Config/a: prune has the wrong type",
		"max-prune: -1":                                           "must not be negative",
		"set: Web":                                                "cannot name a set",
		"manual-managers: ['[']":                                  "not a valid glob",
		"rules:\n- strategy: suggested":                           "m.yaml:5: Config/a: a rule needs a match",
		"rules:\n- match: {}\n  stratgy: a":                       `m.yaml:6: Config/a: unknown setting "stratgy"; did you mean "strategy"?`,
		"rules:\n- match: {kinds: Pod}":                           `unknown key "kinds"; did you mean "kind"?`,
		"rules:\n- {match: {}, strategy: replace}":                "it takes mandatory, merge-patch",
		"rules:\n- {match: {}, ignore: [metadata.labels.a.io/b]}": `brackets: metadata.labels["a.io/b"]`,
		"rules:\n- {match: {}, ignore: [a..b]}":                   `ignore: path "a..b"`,
	} {
		if _, err := rules.Merge(parse(t, config("a", rest)), strategies.BuiltIn()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: want %q, got %v", rest, want, err)
		}
	}
}
