package evidence

import (
	"regexp"
	"slices"
	"strings"
)

const (
	maxLoginSigns     = 8
	maxStructureSigns = 24
	// shownPrefix marks a second sign for a part that is visible, since some pages have both menus and hide one.
	shownPrefix = "visible "
)

const (
	signOutWords = `log.?(out|off)|sign.?(out|off)|abmelden|ausloggen|(se.)?d[ée]connex?(ion|cter)|` +
		`cerrar.sesi[oó]n|salir|sair|esci|uitloggen|` +
		`afmelden|wyloguj( się)?|logga ut|выйти|выход|退出(登录)?|登出|ログアウト|로그아웃`
	signInWords = `log.?[io]n|sign.?(in|on|up)|register|anmelden|einloggen|(se.)?connex?(ion|cter)|` +
		`iniciar.sesi[oó]n|acceder|entrar|accedi|` +
		`inloggen|aanmelden|zaloguj( się)?|logga in|войти|вход|登录|登入|ログイン|로그인`
)

// control matches the sign of a link, a button or an element that is named for one of the words.
// A word within a longer label or path does not count: that is the page's content, such as an article on logging out.
func control(words, classes string) *regexp.Regexp {
	return regexp.MustCompile(`(?i)^(label (` + words + `)( ?\(.*\))?$` +
		`|(link|form) .*[/?=:](user|do|auth)?[_-]?(` + words + `)(\.\w+)?/?($|\?)` +
		`|(id|class) (.*[_-])?(` + words + `|` + classes + `)([_-]?(link|button|btn|form|item))?$)`)
}

var (
	signOutSign = control(signOutWords, `(logged|signed).?in|authenticated`)
	signInSign  = control(signInWords, `(logged|signed).?out|anonymous|guest`)
	// negatedClass matches a name such as "not-logged-in", which would otherwise be taken for its opposite.
	negatedClass = regexp.MustCompile(`(?i)^(id|class) (.*[_-])?(not|un|no)[_-]`)
	accountSign  = regexp.MustCompile(`(?i)^(name |(link|form) .*/(my.?)?(account|profile|settings|preferences)/?$` +
		`|(id|class) (.*[_-])?(account|user.?(menu|name|nav|tools|info)|current.?user|avatar.?menu)$)`)
	// structureSign is a part of the page's layout, which changes less often than its links and its words.
	structureSign = regexp.MustCompile(`^(id|form|class) `)
)

func isSignOut(sign string) bool {
	sign = strings.TrimPrefix(sign, shownPrefix)
	return signOutSign.MatchString(sign) && !negatedClass.MatchString(sign)
}

func isSignIn(sign string) bool {
	return signInSign.MatchString(strings.TrimPrefix(sign, shownPrefix))
}

func isAccount(sign string) bool {
	return accountSign.MatchString(strings.TrimPrefix(sign, shownPrefix))
}

func isName(sign string) bool {
	return strings.HasPrefix(strings.TrimPrefix(sign, shownPrefix), "name ")
}

// offersLogin reports whether a page has a visible link or button to log in.
func offersLogin(view View) bool {
	return slices.ContainsFunc(view.Signs, func(sign string) bool {
		isControl := strings.HasPrefix(sign, shownPrefix+"link ") || strings.HasPrefix(sign, shownPrefix+"label ")
		return isControl && isSignIn(sign)
	})
}

func signsOf(v View) []string { return v.Signs }

// exclusiveSigns returns the signs that all of our views have, and none of theirs.
// Whether a part is visible counts only if both sides have the part.
func exclusiveSigns(ours, theirs []View) []string {
	others := inAny(theirs, signsOf)
	return slices.DeleteFunc(inAll(ours, signsOf), func(sign string) bool {
		part, isShown := strings.CutPrefix(sign, shownPrefix)
		return others[sign] || (isShown && !others[part])
	})
}

// loginSigns picks the signs that only a logged-in user sees: the ways to log out, or else the signs of an account.
func loginSigns(userOnly []string) []string {
	if ways := pick(userOnly, maxLoginSigns, isSignOut); len(ways) > 0 {
		return ways
	}
	return pick(userOnly, maxLoginSigns, isAccount)
}

// shareOf returns the fraction of the signs that a view has, from 0 to 1.
func shareOf(signs []string, view View) float64 {
	has := setOf(view.Signs)
	found := pick(signs, len(signs), func(sign string) bool { return has[sign] })
	return float64(len(found)) / float64(max(len(signs), 1))
}
