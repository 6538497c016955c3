package drive

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"cubby/internal/guest/proto/devtools"
)

// key is one of a US keyboard, by the names that a page's KeyboardEvent has for it.
type key struct {
	name, code string
	keyCode    int
	// text is what it types, if anything.
	text string
}

// The modifiers, as the DevTools protocol counts them.
const (
	alt = 1 << iota
	control
	meta
	shift
)

var modifierBits = map[string]int{"Alt": alt, "Control": control, "Meta": meta, "Shift": shift}

// namedKeys are by their names in lower case.
var namedKeys = func() map[string]key {
	keys := map[string]key{"enter": {"Enter", "Enter", 13, "\r"}, "space": {" ", "Space", 32, " "}}
	for name, keyCode := range map[string]int{
		"Backspace": 8, "Tab": 9, "Escape": 27, "PageUp": 33, "PageDown": 34, "End": 35, "Home": 36,
		"ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40, "Insert": 45, "Delete": 46, "ContextMenu": 93,
	} {
		keys[strings.ToLower(name)] = key{name, name, keyCode, ""}
	}
	for name, keyCode := range map[string]int{"Shift": 16, "Control": 17, "Alt": 18, "Meta": 91} {
		keys[strings.ToLower(name)] = key{name, name + "Left", keyCode, ""}
	}
	for number := 1; number <= 12; number++ {
		name := fmt.Sprint("F", number)
		keys[strings.ToLower(name)] = key{name, name, 111 + number, ""}
	}
	for alias, name := range map[string]string{
		"return": "enter", "esc": "escape", "del": "delete", "ctrl": "control", "cmd": "meta",
		"left": "arrowleft", "up": "arrowup", "right": "arrowright", "down": "arrowdown",
	} {
		keys[alias] = keys[name]
	}
	return keys
}()

// characterKey types one character without Shift, and another with it.
type characterKey struct {
	plain, shifted rune
	code           string
	keyCode        int
}

var characterKeys = func() []characterKey {
	keys := []characterKey{
		{' ', ' ', "Space", 32}, {';', ':', "Semicolon", 186}, {'=', '+', "Equal", 187}, {',', '<', "Comma", 188}, {'-', '_', "Minus", 189},
		{'.', '>', "Period", 190}, {'/', '?', "Slash", 191}, {'`', '~', "Backquote", 192}, {'[', '{', "BracketLeft", 219},
		{'\\', '|', "Backslash", 220}, {']', '}', "BracketRight", 221}, {'\'', '"', "Quote", 222},
	}
	for digit, shifted := range ")!@#$%^&*(" {
		keys = append(keys, characterKey{rune('0' + digit), shifted, fmt.Sprint("Digit", digit), '0' + digit})
	}
	for letter := 'A'; letter <= 'Z'; letter++ {
		keys = append(keys, characterKey{unicode.ToLower(letter), letter, "Key" + string(letter), int(letter)})
	}
	return keys
}()

// keyFor has no code for a character that the keyboard lacks.
func keyFor(character rune) characterKey {
	if at := slices.IndexFunc(characterKeys, func(k characterKey) bool { return k.plain == character || k.shifted == character }); at >= 0 {
		return characterKeys[at]
	}
	return characterKey{plain: character, shifted: character}
}

func (k characterKey) typing(character rune) key {
	return key{string(character), k.code, k.keyCode, string(character)}
}

// chord is a key, and the modifiers that are held for it.
type chord struct {
	held []key
	key
}

func chordFor(character rune) chord { return chord{key: keyFor(character).typing(character)} }

// parseChord reads such as Enter, a, + or Control+Shift+Tab. Its errors quote nothing: the text may have been meant for a field.
func parseChord(text string) (c chord, err error) {
	for {
		name, rest, found := strings.Cut(text, "+")
		if !found || name == "" {
			break
		}
		modifier := namedKeys[strings.ToLower(name)]
		if modifierBits[modifier.name] == 0 || slices.Contains(c.held, modifier) {
			return chord{}, invalid("only Control, Shift, Alt and Meta can come before a + in key, each once")
		}
		c.held, text = append(c.held, modifier), rest
	}
	character, size := utf8.DecodeRuneInString(text)
	if named, ok := namedKeys[strings.ToLower(text)]; ok {
		c.key = named
		return c, nil
	} else if size != len(text) || character == utf8.RuneError || unicode.IsControl(character) {
		return chord{}, invalid("key must be one character or a name such as Enter, Tab, Escape, ArrowDown, PageDown or F5, perhaps after Control+ or Shift+; for text, use type")
	}
	k := keyFor(character)
	if slices.Contains(c.held, namedKeys["shift"]) {
		character = k.shifted
	} else if len(c.held) > 0 && unicode.IsLetter(character) {
		character = k.plain // Control+A is how people write Control+a
	}
	c.key = k.typing(character)
	return c, nil
}

// events are those of Input.dispatchKeyEvent: each key goes down in turn, and they come up in reverse.
func (c chord) events() []devtools.Params {
	var downs, ups []devtools.Params
	modifiers := 0
	for _, k := range append(slices.Clone(c.held), c.key) {
		up := devtools.Params{"type": "keyUp", "key": k.name, "code": k.code, "windowsVirtualKeyCode": k.keyCode, "modifiers": modifiers}
		modifiers |= modifierBits[k.name]
		down := devtools.Params{"type": "rawKeyDown", "key": k.name, "code": k.code, "windowsVirtualKeyCode": k.keyCode, "modifiers": modifiers}
		if k.text != "" && modifiers&^shift == 0 {
			down["type"], down["text"] = "keyDown", k.text
		}
		downs, ups = append(downs, down), append(ups, up)
	}
	slices.Reverse(ups)
	return append(downs, ups...)
}

// Keystroke returns the events of Input.dispatchKeyEvent that type a character.
func Keystroke(character rune) []devtools.Params { return chordFor(character).events() }
