package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"path"
	"regexp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A fault is an Error that does not know its file yet.
type fault struct {
	line    int
	message string
	syntax  bool
}

func (f *fault) Error() string { return f.message }

func faultAt(line int, format string, args ...any) error {
	return &fault{line: line, message: fmt.Sprintf(format, args...)}
}

var (
	templateAction = regexp.MustCompile(`\{\{-?\s*(\.\w|\$|/\*|(include|template|define|if|range|with|toYaml|tpl|required|default|printf)\b)`)
	// The parser quotes the names of anchors and tags, and an unquoted password can look like either.
	quotedInput = regexp.MustCompile(`\s*('[^']{2,}'|"[^"]{2,}"|` + "`[^`]+`" + `)`)
)

// explain gives a fault its file.
func (f *parsedFile) explain(err error) error {
	cause := &fault{message: err.Error()}
	errors.As(err, &cause)
	message := cause.message
	if cause.syntax && templateAction.Match(f.Data) {
		message += `; if this is a Helm template, render it first: helm template ... | reconcile -f -`
	}
	return &Error{f.position(cause.line), message}
}

// A candidate is a node that should be an object.
type candidate struct {
	*yaml.Node
	apiVersion, kind string // what a typed list, such as a ConfigMapList, implies
}

// candidates yields the file's documents, with lists unwrapped and empty ones left out.
func (f *parsedFile) candidates() iter.Seq2[candidate, error] {
	return func(yield func(candidate, error) bool) {
		for document, err := range f.documents() {
			if err != nil {
				yield(candidate{Node: &yaml.Node{}}, err)
				return
			}
			if !unwrap(candidate{Node: document}, yield) {
				return
			}
		}
	}
}

func unwrap(node candidate, yield func(candidate, error) bool) bool {
	if isNull(node.Node) {
		return true
	}
	items, item := node.Node, candidate{}
	if node.Kind == yaml.MappingNode {
		kind, isList := strings.CutSuffix(lookup(node.Node, "kind").Value, "List")
		items = lookup(node.Node, "items")
		if !isList || lookup(lookup(node.Node, "metadata"), "name").Kind != 0 || items.Kind == 0 && kind != "" {
			return yield(node, nil)
		}
		if err := checkListKeys(node.Node); err != nil {
			return yield(node, err)
		}
		if items.Kind == 0 || isNull(items) {
			return true
		}
		if kind != "" {
			item.apiVersion, item.kind = lookup(node.Node, "apiVersion").Value, kind
		}
	}
	if items.Kind != yaml.SequenceNode {
		return yield(candidate{Node: items}, nil)
	}
	for _, item.Node = range items.Content {
		if !unwrap(item, yield) {
			return false
		}
	}
	return true
}

// checkListKeys makes sure that nothing is lost with a list's wrapper, such as misspelt items or a
// second document that lacks its separator.
func checkListKeys(list *yaml.Node) error {
	seen := map[string]bool{}
	for i := 0; i < len(list.Content); i += 2 {
		switch key := list.Content[i]; {
		case seen[key.Value]:
			return duplicateKey(key, true)
		case key.Value != "apiVersion" && key.Value != "kind" && key.Value != "metadata" && key.Value != "items":
			return faultAt(key.Line, "a list has no field %q; its objects go under items", key.Value)
		default:
			seen[key.Value] = true
		}
	}
	return nil
}

// lookup returns a mapping's value, or a node of no kind.
func lookup(mapping *yaml.Node, key string) *yaml.Node {
	for i := 0; mapping.Kind == yaml.MappingNode && i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return mapping.Content[i+1]
		}
	}
	return &yaml.Node{}
}

func isNull(node *yaml.Node) bool {
	return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null"
}

// documents yields the root node of each document, and stops at the first that does not parse.
func (f *parsedFile) documents() iter.Seq2[*yaml.Node, error] {
	return func(yield func(*yaml.Node, error) bool) {
		text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), f.Data)
		if err != nil || !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 {
			yield(nil, faultAt(firstBadLine(text), "this is not UTF-8 text; save the file as UTF-8"))
			return
		}
		next := yamlDocuments(text)
		if strings.EqualFold(path.Ext(f.Name), ".json") || isJSON(text) {
			next = jsonDocuments(text)
		}
		for {
			node, err := next()
			if errors.Is(err, io.EOF) || !yield(node, err) || err != nil {
				return
			}
		}
	}
}

func firstBadLine(text []byte) int {
	number := 0
	for line := range bytes.Lines(text) {
		if number++; !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			break
		}
	}
	return number
}

func yamlDocuments(text []byte) func() (*yaml.Node, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	return func() (*yaml.Node, error) {
		var document yaml.Node
		err := decoder.Decode(&document)
		if syntax, ok := errors.AsType[*yaml.LoadError](err); ok {
			return nil, syntaxFault(syntax, text)
		}
		if err != nil {
			return nil, err
		}
		return document.Content[0], nil
	}
}

func syntaxFault(err *yaml.LoadError, text []byte) error {
	line := err.Mark.Line
	if line == 0 {
		line = 1 + bytes.Count(text[:min(err.Mark.Index, len(text))], []byte("\n"))
	}
	line = min(line, 1+bytes.Count(bytes.TrimRight(text, "\r\n"), []byte("\n"))) // the parser puts the end of a file on a line of its own
	message := "invalid YAML: " + quotedInput.ReplaceAllString(err.Message, "")
	if from := err.ContextMark.Line; from != 0 && from < line {
		message += fmt.Sprintf(" (%s from line %d)", err.ContextMsg, from)
	}
	if lines := bytes.SplitN(text, []byte("\n"), line+1); len(lines) >= line && bytes.HasPrefix(bytes.TrimLeft(lines[line-1], " "), []byte("\t")) {
		message += "; indent with spaces, not tabs"
	}
	return &fault{line, message, true}
}
