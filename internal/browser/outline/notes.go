package outline

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const maxMarksBytes = 200

var (
	markNames = map[string]string{
		"sup": "superscript", "sub": "subscript", "small": "small", "del": "struck", "ins": "inserted", "unseen": "unseen",
	}
	// roleMarks has the roles that say the same as a mark. They still count where a note is missing.
	roleMarks = map[string]string{
		"superscript": " [superscript]", "subscript": " [subscript]", "deletion": " [struck]", "insertion": " [inserted]",
	}
	spanWord = regexp.MustCompile(`^(col|row)span=\d{1,5}$`)
)

// note holds facts about a node from the page's layout, since the accessibility tree knows little of styles.
type note struct {
	// marks are shown on the node's line, as in " [superscript]".
	marks string
	// apart is set for a text that only the layout separates from the previous text.
	apart bool
	// joinedTo is the node whose word this text continues, if any.
	joinedTo int
	// rank is the place of this text in drawing order, among the texts of the node rankedIn.
	// It is 0 unless CSS has reordered them.
	rank, rankedIn int
}

// Note records words about a node, by its BackendDOMNodeID. "joined" and "rank=N" refer to the other node.
// Unknown words are dropped, so a page cannot write its own words into a line.
func (t *Tree) Note(node int, words string, other int) {
	if t.notes == nil {
		t.notes = map[int]note{}
	}
	n := t.notes[node]
	for word := range strings.FieldsSeq(words) {
		rank, isRank := strings.CutPrefix(word, "rank=")
		switch {
		case word == "apart":
			n.apart = true
		case word == "joined":
			n.joinedTo = other
		case isRank:
			n.rank, _ = strconv.Atoi(rank) // 0 is no rank
			n.rankedIn = other
		case len(n.marks) > maxMarksBytes:
		case markNames[word] != "":
			n.marks += " [" + markNames[word] + "]"
		case spanWord.MatchString(word):
			n.marks += " [" + word + "]"
		}
	}
	t.notes[node] = n
}

// addRoleMark marks the items in a node whose role is a mark.
func addRoleMark(role string, items []item) {
	for i := range items {
		if !strings.Contains(items[i].marks, roleMarks[role]) {
			items[i].marks += roleMarks[role]
			items[i].hasNotes = true
		}
	}
}

// asDrawn puts texts that CSS has reordered in the order in which they are drawn, and joins the parts of a word.
func asDrawn(items []item) []item {
	for start := 0; start < len(items); start++ {
		end := start + 1
		for end < len(items) && items[start].rankedIn != 0 && items[end].rankedIn == items[start].rankedIn {
			end++
		}
		slices.SortStableFunc(items[start:end], func(a, b item) int { return cmp.Compare(a.rank, b.rank) })
		start = end - 1
	}
	var joined []item
	for _, next := range items {
		if len(joined) > 0 && joined[len(joined)-1].isContinuedBy(next) {
			last := &joined[len(joined)-1]
			last.name += next.name
			last.node = next.node
			continue
		}
		joined = append(joined, next)
	}
	return joined
}

func (it item) isContinuedBy(next item) bool {
	return it.role == "text" && next.role == "text" && next.joinedTo != 0 && next.joinedTo == it.node &&
		it.marks == next.marks && it.ref == "" && next.ref == "" && len(it.name) < maxTextRunes
}

// respelled corrects a name that Chromium has built from the node's texts. Chromium joins $9 and a raised 99 as $999.
func (it item) respelled() item {
	if it.name == "" || !it.hasNotes {
		return it
	}
	var words []string
	var gather func([]item)
	gather = func(items []item) {
		for _, each := range items {
			if each.name != "" {
				words = append(words, each.name)
			} else {
				gather(each.children)
			}
		}
	}
	gather(it.children)
	if text := strings.Join(words, " "); sameLetters(text, it.name) {
		it.name = text
	}
	return it
}

// sameLetters reports whether two texts differ only in their spaces and in the order of their characters.
func sameLetters(a, b string) bool {
	first, second := []byte(strings.ReplaceAll(a, " ", "")), []byte(strings.ReplaceAll(b, " ", ""))
	if len(first) != len(second) {
		return false
	}
	slices.Sort(first)
	slices.Sort(second)
	return slices.Equal(first, second)
}
