package drive

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	cdpinput "github.com/chromedp/cdproto/input"

	"cubby/internal/guest/proto/devtools"
)

// key is a key of a US keyboard, with the names that a KeyboardEvent has for it.
type key struct {
	name, code string
	keyCode    int
	// text is what the key types, if anything.
	text string
}

// The modifier bits of the DevTools protocol.
const (
	alt = 1 << iota
	control
	meta
	shift
)

var modifierBits = map[string]int64{"Alt": alt, "Control": control, "Meta": meta, "Shift": shift}

// namedKeys maps a name in lower case to its key.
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
		{' ', ' ', "Space", 32}, {';', ':', "Semicolon", 186}, {'=', '+', "Equal", 187},
		{',', '<', "Comma", 188}, {'-', '_', "Minus", 189}, {'.', '>', "Period", 190},
		{'/', '?', "Slash", 191}, {'`', '~', "Backquote", 192}, {'[', '{', "BracketLeft", 219},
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

// keyFor returns the key that types a character. If the keyboard lacks the character, the key has no code.
func keyFor(character rune) characterKey {
	for _, k := range characterKeys {
		if k.plain == character || k.shifted == character {
			return k
		}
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

// parseChord parses text such as Enter, a, + or Control+Shift+Tab.
// Its errors do not quote the text, which may be a secret that was meant for a field.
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
		c.held = append(c.held, modifier)
		text = rest
	}
	if named, ok := namedKeys[strings.ToLower(text)]; ok {
		c.key = named
		return c, nil
	}
	character, size := utf8.DecodeRuneInString(text)
	if size != len(text) || character == utf8.RuneError || unicode.IsControl(character) {
		return chord{}, invalid("key must be one character or a name such as " +
			"Enter, Tab, Escape, ArrowDown, PageDown or F5, perhaps after Control+ or Shift+; for text, use type")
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

// events returns the chord's key events: the keys go down in order, and come up in reverse.
func (c chord) events() []cdpinput.DispatchKeyEventParams {
	var downs, ups []cdpinput.DispatchKeyEventParams
	var modifiers int64
	for _, k := range append(slices.Clone(c.held), c.key) {
		up := cdpinput.DispatchKeyEventParams{
			Type:                  cdpinput.DispatchKeyEventTypeKeyUp,
			Key:                   k.name,
			Code:                  k.code,
			WindowsVirtualKeyCode: int64(k.keyCode),
			Modifiers:             modifiers,
		}
		modifiers |= modifierBits[k.name]
		down := up
		down.Type = cdpinput.DispatchKeyEventTypeRawKeyDown
		down.Modifiers = modifiers
		if k.text != "" && modifiers&^shift == 0 {
			down.Type = cdpinput.DispatchKeyEventTypeKeyDown
			down.Text = k.text
		}
		downs = append(downs, down)
		ups = append(ups, up)
	}
	slices.Reverse(ups)
	return append(downs, ups...)
}

// KeyEvents returns the key events that type a character.
func KeyEvents(character rune) []cdpinput.DispatchKeyEventParams { return chordFor(character).events() }

// Keystroke returns KeyEvents as untyped parameters.
func Keystroke(character rune) (events []devtools.Params) {
	for _, e := range KeyEvents(character) {
		event := devtools.Params{
			"type": e.Type, "key": e.Key, "code": e.Code,
			"windowsVirtualKeyCode": e.WindowsVirtualKeyCode, "modifiers": e.Modifiers,
		}
		if e.Text != "" {
			event["text"] = e.Text
		}
		events = append(events, event)
	}
	return events
}
