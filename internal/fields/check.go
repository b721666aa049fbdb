package fields

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
	"sigs.k8s.io/structured-merge-diff/v6/schema"
)

// A Problem is a place where an object does not fit its model. Its message never quotes a value.
type Problem struct {
	Address   []string // field names and list positions
	Message   string
	Duplicate bool // two entries of a list have one key
}

// Check lists where n does not fit its model.
func (n Node) Check() []Problem { return n.check(nil) }

func (n Node) check(address []string) []Problem {
	if n.Data == nil || n.atom == (schema.Atom{}) {
		return nil
	}
	if !n.fits() {
		return []Problem{{Address: address, Message: Format(n.Path) + " must be " + n.expected()}}
	}
	var problems []Problem
	seen := map[string]bool{}
	for i, child := range n.Children() {
		if child.Item() {
			at := append(slices.Clip(address), strconv.Itoa(i))
			if seen[child.id()] {
				problems = append(problems, Problem{at, Format(child.Path) + " is listed twice", true})
			}
			seen[child.id()] = true
			problems = append(problems, child.check(at)...)
			continue
		}
		name := *child.Step().FieldName
		at := append(slices.Clip(address), name)
		if _, ok := n.atom.Map.FindField(name); !ok && n.atom.Map.ElementType == (schema.TypeRef{}) {
			problems = append(problems, Problem{Address: at, Message: "unknown field " + Format(child.Path) + Suggest(name, n.fieldNames())})
		}
		problems = append(problems, child.check(at)...)
	}
	return problems
}

func (n Node) fits() bool {
	is := func(scalar schema.Scalar) bool {
		return n.atom.Scalar != nil && (*n.atom.Scalar == scalar || *n.atom.Scalar == schema.Untyped)
	}
	switch n.Data.(type) {
	case map[string]any:
		return n.atom.Map != nil
	case []any:
		return n.atom.List != nil
	case string:
		return is(schema.String)
	case bool:
		return is(schema.Boolean)
	}
	return is(schema.Numeric)
}

func (n Node) expected() string {
	switch {
	case n.atom.Map != nil:
		return "a map"
	case n.atom.List != nil:
		return "a list"
	case *n.atom.Scalar == schema.Numeric:
		return "a number"
	case *n.atom.Scalar == schema.Boolean:
		return "true or false"
	case len(n.Children()) > 0 || n.Empty():
		return "a string"
	}
	return "a string: put the value in quotes"
}

func (n Node) fieldNames() []string {
	names := make([]string, len(n.atom.Map.Fields))
	for i, field := range n.atom.Map.Fields {
		names[i] = field.Name
	}
	return names
}

// Suggest returns a clause that names the valid word nearest to a misspelt one, or "" if none is near.
func Suggest(word string, valid []string) string {
	best, least := "", math.MaxInt
	for _, candidate := range valid {
		if distance := levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(candidate)); distance < least {
			best, least = candidate, distance
		}
	}
	if least > max(2, len(word)/2) {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", best)
}
