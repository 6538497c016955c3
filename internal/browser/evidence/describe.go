package evidence

import (
	"fmt"
	"strings"

	"cubby/internal/core"
)

// Describe returns a sentence for each way in which a check's page differs for the user and for a stranger.
func Describe(check core.DerivedCheck) []string {
	sentences := []string{}
	say := func(format string, args ...any) { sentences = append(sentences, fmt.Sprintf(format, args...)) }
	if check.StrangerURL != "" {
		say("a stranger is sent to %s", shown(shapeOf(check.StrangerURL)))
	}
	if check.StrangerStatus != 0 {
		say("a stranger is answered with %d", check.StrangerStatus)
	}
	if check.AsksStranger && !check.AsksUser {
		say("a stranger is asked for a password")
	}
	if len(check.RefusedToStranger) > 0 {
		say("a stranger is refused the request %s", shown(check.RefusedToStranger[0]))
	}
	if len(check.StrangerSigns) > 0 {
		say("only a stranger is shown %s", describeSigns(check.StrangerSigns))
	}
	if check.Selector != "" {
		say("the user's page has %s", shown(check.Selector))
	}
	if len(check.UserSigns) > 0 {
		say("the user is shown %s", describeSigns(check.UserSigns))
	}
	return sentences
}

func describeSigns(signs []string) string {
	const most = 3
	var words []string
	for _, sign := range signs[:min(len(signs), most)] {
		words = append(words, describeSign(sign))
	}
	if len(signs) > most {
		words = append(words, fmt.Sprintf("and %d more", len(signs)-most))
	}
	return strings.Join(words, ", ")
}

func describeSign(sign string) string {
	kind, name, _ := strings.Cut(strings.TrimPrefix(sign, shownPrefix), " ")
	name = shown(name)
	switch kind {
	case "link":
		return "a link to " + name
	case "form":
		return "a form for " + name
	case "label":
		return `"` + name + `"`
	case "id":
		return "#" + name
	case "class":
		return "." + name
	}
	return "their name in " + name
}
