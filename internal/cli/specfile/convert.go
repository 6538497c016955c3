package specfile

import (
	"strings"

	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/token"
)

// converter turns YAML's syntax tree into values. The library's own decoder
// would lose both the lines and the text as typed (1.10 would become 1.1).
type converter struct {
	anchors           map[string]*value
	values, textBytes int
}

func lineOf(node ast.Node) int {
	if start := node.GetToken(); start != nil {
		return start.Position.Line
	}
	return 1
}

func (c *converter) convert(node ast.Node, depth int) (*value, error) {
	line := lineOf(node)
	if depth > maxDepth {
		return nil, tooDeep(line)
	}
	switch node := node.(type) {
	case *ast.MappingNode:
		return c.convertMap(node.Values, line, depth)
	case *ast.MappingValueNode:
		return c.convertMap([]*ast.MappingValueNode{node}, line, depth)
	case *ast.SequenceNode:
		return c.convertList(node, depth)
	case *ast.MappingKeyNode:
		return c.convert(node.Value, depth+1)
	case *ast.AnchorNode:
		anchored, err := c.convert(node.Value, depth+1)
		c.anchors[node.Name.GetToken().Value] = anchored
		return anchored, err
	case *ast.AliasNode:
		name := node.Value.GetToken().Value
		anchored := c.anchors[name]
		if anchored == nil {
			return nil, problemAt(line, `YAML reads *%s as an alias, and there is no such anchor; for text, write "*%s" in quotes`, name, name)
		}
		return anchored, c.countAgain(anchored, line)
	case *ast.TagNode:
		return c.convertTagged(node, depth)
	case *ast.LiteralNode:
		return c.count(&value{kind: kindText, line: line, text: node.Value.Value})
	case *ast.NullNode:
		null := &value{kind: kindNull, line: line}
		if node.Token.Type != token.ImplicitNullType {
			null.text = node.Token.Value
		}
		return c.count(null)
	case ast.ScalarNode:
		return c.count(scalar(node.GetToken()))
	}
	return nil, problemAt(line, "a YAML %s does not belong here; remove it, or put it in quotes", node.Type().YAMLName())
}

// scalar mends two faults of the lexer in unquoted text: it drops tabs, and it
// places text that spans lines on the last of them.
func scalar(t *token.Token) *value {
	result := &value{kind: kindText, line: t.Position.Line, text: t.Value}
	if t.Type != token.StringType {
		return result
	}
	lines := strings.Split(strings.Trim(t.Origin, " \t\n"), "\n")
	result.line = max(result.line-len(lines)+1, 1)
	for i, line := range lines {
		lines[i] = strings.Trim(line, " \t")
	}
	if typed := strings.Join(lines, " "); strings.ReplaceAll(typed, "\t", "") == t.Value {
		result.text = typed
	}
	return result
}

func (c *converter) convertTagged(node *ast.TagNode, depth int) (*value, error) {
	switch tag := node.Start.Value; tag {
	case "!!str", "!!int", "!!float", "!!bool", "!!null", "!!seq", "!!map":
		if node.Value == nil {
			return c.count(&value{kind: kindNull, line: lineOf(node)})
		}
		return c.convert(node.Value, depth+1)
	default:
		return nil, problemAt(lineOf(node), "YAML reads %q as a tag; put text that starts with ! in quotes", tag)
	}
}

func (c *converter) convertList(node *ast.SequenceNode, depth int) (*value, error) {
	list := &value{kind: kindList, line: lineOf(node)}
	for _, child := range node.Values {
		item, err := c.convert(child, depth+1)
		if err != nil {
			return nil, err
		}
		list.items = append(list.items, item)
	}
	return c.count(list)
}

func (c *converter) convertMap(pairs []*ast.MappingValueNode, line, depth int) (*value, error) {
	result := &value{kind: kindMap, line: line}
	lines := map[string]int{}
	var merged []*value
	for _, pair := range pairs {
		key, err := c.convert(pair.Key, depth+1)
		if err != nil {
			return nil, err
		}
		content, err := c.convert(pair.Value, depth+1)
		if err != nil {
			return nil, err
		}
		switch first, repeated := lines[key.text]; {
		case key.kind == kindList || key.kind == kindMap:
			return nil, problemAt(key.line, "a key must be text, not %s; put it in quotes", key.kind)
		case repeated:
			return nil, problemAt(key.line, "the key %q is already on line %d; keep one, or join the two", key.text, first)
		case pair.Key.IsMergeKey():
			merged = content.asItems()
		default:
			result.fields = append(result.fields, field{key: key.text, line: key.line, value: content})
		}
		lines[key.text] = key.line
	}
	for _, source := range merged {
		if source.kind != kindMap {
			return nil, problemAt(lines["<<"], `"<<" merges maps, but this is %s; give it the alias of a map`, source.kind)
		}
		for _, inherited := range source.fields {
			if _, overridden := lines[inherited.key]; !overridden {
				lines[inherited.key] = inherited.line
				result.fields = append(result.fields, inherited)
			}
		}
	}
	return c.count(result)
}

func (c *converter) count(v *value) (*value, error) {
	return v, c.spend(v.text, v.line)
}

// countAgain charges for all that an alias stands for.
func (c *converter) countAgain(v *value, line int) error {
	for _, item := range v.items {
		if err := c.countAgain(item, line); err != nil {
			return err
		}
	}
	for _, field := range v.fields {
		if err := c.countAgain(field.value, line); err != nil {
			return err
		}
	}
	return c.spend(v.text, line)
}

func (c *converter) spend(text string, line int) error {
	c.values++
	c.textBytes += len(text)
	if c.values > maxValues || c.textBytes > maxTextBytes {
		return tooMuch(line)
	}
	return nil
}
