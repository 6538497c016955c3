package rules

import (
	"regexp"
	"slices"
	"strings"

	"cubby/internal/network/writes/decode"
)

var (
	// selectorName matches the folded name of a field that chooses what a site does with the rest of a request.
	selectorName = regexp.MustCompile(`^(action|do|call|op|operation|cmd|command|task|method|methodname|function|fn|` +
		`verb|intent|route|module|controller|docid|queryid|documentid|sha256hash)$`)
	// partStart matches what stands before each part of a name but the first.
	partStart = regexp.MustCompile(`[.\[]`)
	index     = regexp.MustCompile(`^\d+\]?$`)
)

// hasRivalPart reports whether a body has a field that the rule does not name, and that a site could use beside or in
// place of one that it does. Rivals of the same name are decode's business. These are about the body's structure.
func (r *rule) hasRivalPart(body decode.Body) bool {
	for _, named := range r.fields {
		isRival := func(field decode.Field) bool { return named.hasWrappedRival(field) && !r.namesField(field.Name) }
		if slices.ContainsFunc(body.Fields, isRival) {
			return true
		}
	}
	lists := r.namedItems()
	return len(lists) > 0 && slices.ContainsFunc(body.Fields, lists.isExtra)
}

func (r *rule) namesField(name decode.Name) bool {
	return slices.ContainsFunc(r.fields, func(named fieldPattern) bool { return named.name == name })
}

// hasWrappedRival reports whether a field gives another value under a model's name, as order.qty does for qty.
// Rails and ASP.NET prefer such a field to the plain one.
func (p fieldPattern) hasWrappedRival(field decode.Field) bool {
	if !strings.HasSuffix(field.Name.Key, p.name.Key) || partStart.MatchString(p.name.Text) {
		return false
	}
	isWrapped := len(partStart.FindAllStringIndex(field.Name.Text, 2)) == 1 && field.Name.Last() == p.name.Key
	return isWrapped && !slices.ContainsFunc(p.values, func(want wantedValue) bool { return want.text == field.Value })
}

// namedItems has the items that a rule names of each list, by the text that comes before an item in a field's name.
// A rule for 0.method is not for a batch that has a second call, and one for do[preview] is not for do[save].
type namedItems map[string][]string

func (r *rule) namedItems() namedItems {
	lists := namedItems{}
	for _, named := range r.fields {
		start, parent := 0, ""
		for _, part := range partStart.Split(named.name.Text, -1) {
			if index.MatchString(part) || (selectorName.MatchString(parent) && strings.HasSuffix(part, "]")) {
				prefix := named.name.Text[:start]
				lists[prefix] = append(lists[prefix], part)
			}
			start, parent = start+len(part)+1, decode.NameOf(part).Key
		}
	}
	return lists
}

// isExtra reports whether a field is in one of the lists, and in none of its named items.
func (lists namedItems) isExtra(field decode.Field) bool {
	for prefix, items := range lists {
		rest, isInList := strings.CutPrefix(field.Name.Text, prefix)
		if isInList && !slices.Contains(items, partStart.Split(rest, 2)[0]) {
			return true
		}
	}
	return false
}
