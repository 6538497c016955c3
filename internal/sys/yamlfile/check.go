package yamlfile

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
)

var standardTags = []string{"!!str", "!!int", "!!float", "!!bool", "!!null", "!!seq", "!!map"}

// checker enforces the limits on a document, and rejects valid YAML that does not mean what its author intended.
type checker struct {
	lines             []string
	values, textBytes int
	// alias is the outermost alias that is being followed, or nil.
	alias *yaml.Node
}

// check visits a node and its descendants. The limit on depth also ends an alias that contains itself.
func (c *checker) check(node *yaml.Node, depth int) error {
	if node.Kind == yaml.AliasNode {
		if c.alias == nil {
			c.alias = node
			defer func() { c.alias = nil }()
		}
		return c.check(node.Alias, depth)
	}
	c.values++
	c.textBytes += len(node.Value)
	line := cmp.Or(c.alias, node).Line
	if depth > maxDepth {
		return errTooDeep(line)
	}
	if c.values > maxValues || c.textBytes > maxTextBytes {
		return ErrorAt(line, `more than %d values or %d KiB of text, counting each use of an alias; `+
			`move long lists into a script in "files"`, maxValues, maxTextBytes>>10)
	}
	if tag := c.unknownTag(node); tag != "" {
		return ErrorAt(node.Line, "YAML reads %q as a tag; put text that starts with ! in quotes", tag)
	}
	for _, child := range node.Content {
		if err := c.check(child, depth+1); err != nil {
			return err
		}
	}
	if node.Kind == yaml.MappingNode {
		return c.checkKeys(node)
	}
	return nil
}

// unknownTag returns a node's explicit tag, unless that is one of YAML's own.
func (c *checker) unknownTag(node *yaml.Node) string {
	if node.Style&yaml.TaggedStyle != 0 {
		if slices.Contains(standardTags, node.Tag) {
			return ""
		}
		return node.Tag
	}
	// A node does not record a bare "!", so the command "! grep a b" would silently lose its negation.
	if node.Kind == yaml.ScalarNode && c.startsWith(node, '!') {
		return "!"
	}
	return ""
}

// startsWith reports whether the file has this character at the node's position.
func (c *checker) startsWith(node *yaml.Node, want rune) bool {
	if node.Line > len(c.lines) || !strings.ContainsRune(c.lines[node.Line-1], want) {
		return false
	}
	line := []rune(c.lines[node.Line-1])
	return node.Column <= len(line) && line[node.Column-1] == want
}

func (c *checker) checkKeys(node *yaml.Node) error {
	lineOfKey := map[string]int{}
	for pair := range slices.Chunk(node.Content, 2) {
		key, line := valueOf(pair[0]), pair[0].Line
		if key.Kind() == List || key.Kind() == Map {
			return ErrorAt(line, "a key must be text, not %s; put it in quotes", key.Kind())
		}
		if first, _ := utf8.DecodeRuneInString(key.Text()); key.node.Style == 0 && unicode.IsSpace(first) {
			return errBadIndentation(line, first)
		}
		if earlier, repeated := lineOfKey[key.Text()]; repeated {
			return ErrorAt(line, "the key %q is already on line %d; keep one, or join the two", key.Text(), earlier)
		}
		lineOfKey[key.Text()] = line
		if key.node.Tag != mergeTag {
			continue
		}
		for _, source := range valueOf(pair[1]).Items() {
			if source.Kind() != Map {
				return ErrorAt(line, `"<<" merges maps, but this is %s; give it the alias of a map`, source.Kind())
			}
		}
	}
	return nil
}

func errTooDeep(line int) error {
	return ErrorAt(line, "nested more than %d levels deep; a spec needs three at most", maxDepth)
}

func errBadIndentation(line int, character rune) error {
	if character == '\t' {
		return ErrorAt(line, "this line is indented with a tab, which YAML forbids; use spaces")
	}
	return ErrorAt(line, "this line is indented with %U, which only looks like a space; use plain spaces", character)
}
