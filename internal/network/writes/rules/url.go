package rules

import (
	"errors"
	"slices"
	"strings"
	"unicode"

	"cubby/internal/network/writes/decode"
)

// urlPattern is a rule's URL. Each part of a URL is matched by itself, so that no * can reach from one into the next.
type urlPattern struct {
	origin originPattern
	// rawPath is the path as the rule has it. It is empty if the URL ends at its host.
	rawPath string
	// path matches a decoded path, and loosePath one of decode.PathReadings.
	path, loosePath glob
	params          []paramPattern
	// otherParams is set if a request may have parameters that are not in params.
	otherParams bool
}

// paramPattern is one parameter in the query of a rule's URL.
type paramPattern struct {
	name decode.Name
	// looseValue matches a value in lower case.
	value, looseValue glob
}

func parseURL(text string) (p urlPattern, err error) {
	if strings.ContainsFunc(text, unicode.IsSpace) || strings.ContainsFunc(text, unicode.IsControl) {
		return p, errors.New("its url has a space in it; write a space as %20")
	}
	if strings.Contains(text, "#") {
		return p, errors.New("its url has a #, and no request carries a fragment; leave that part out")
	}
	rest, query, hasQuery := strings.Cut(text, "?")
	p.origin, p.rawPath, err = cutOrigin(rest)
	if err != nil {
		return p, err
	}
	if p.origin.scheme == decode.StreamScheme && (p.rawPath != "" || hasQuery) {
		return p, errors.New("a tcp URL ends at its port")
	}
	if decode.HasDotSegment(p.rawPath) {
		return p, errors.New("its path has a segment of dots; write the path that it leads to")
	}
	p.path = newGlob(p.rawPath, decode.Unescape)
	p.loosePath = newGlob(p.rawPath, decode.LoosePath)
	p.otherParams = !hasQuery && strings.HasSuffix(p.rawPath, "*")
	return p, p.addParams(query)
}

// cutOrigin splits a URL that has no query. One that starts with its path, or with a star, is for every host.
func cutOrigin(text string) (origin originPattern, path string, err error) {
	scheme, rest, hasScheme := strings.Cut(text, "://")
	if !hasScheme || strings.Contains(scheme, "/") {
		scheme, rest = "", text
		starsHost := strings.HasPrefix(text, "*.") || strings.HasPrefix(text, "*:")
		if strings.IndexAny(text, "/*") == 0 && !starsHost {
			return anyOrigin, text, nil
		}
	}
	authority := rest
	if slash := strings.IndexByte(rest, '/'); slash >= 0 {
		authority, path = rest[:slash], rest[slash:]
	}
	origin, err = parseOrigin(scheme, authority)
	return origin, path, err
}

func (p *urlPattern) addParams(query string) error {
	unescape := func(text string) string { return decode.Unescape(strings.ReplaceAll(text, "+", " ")) }
	loosen := func(text string) string { return strings.ToLower(unescape(text)) }
	for pair := range strings.SplitSeq(query, "&") {
		name, value, _ := strings.Cut(pair, "=")
		switch {
		case pair == "":
		case pair == "*":
			p.otherParams = true
		case strings.Contains(name, "*"):
			return errors.New("in a query, * stands for a value or a part of one, or as &*, for any other parameters")
		default:
			p.params = append(p.params,
				paramPattern{decode.NameOf(unescape(name)), newGlob(value, unescape), newGlob(value, loosen)})
		}
	}
	return nil
}

// covers reports whether a request is certainly for the URL. It may also have the parameters that named lists.
func (p urlPattern) covers(r *decode.Request, named []decode.Name) bool {
	if r.IsStream() {
		return p.origin.covers(r)
	}
	return p.origin.covers(r) && p.coversPath(r.Path) && p.coversQuery(r, named)
}

func (p urlPattern) coversPath(raw string) bool {
	if p.rawPath == "" {
		return raw == "/"
	}
	// However a server reads these bytes, they are the ones that the rule's author chose.
	if p.path.isLiteral() && raw == p.rawPath {
		return true
	}
	decoded, isPlain := decode.PlainPath(raw)
	_, isPlainPattern := decode.PlainPath("/" + strings.TrimPrefix(p.rawPath, "/"))
	return isPlain && isPlainPattern && p.matchesPath(p.path, decoded)
}

func (p urlPattern) coversQuery(r *decode.Request, named []decode.Name) bool {
	if p.otherParams && len(p.params) == 0 {
		return !r.Params.TooLarge
	}
	if r.Params.Irregular || (len(p.params) > 0 && r.MayBeCutShort()) {
		return false
	}
	unused := slices.Clone(p.params)
	for _, param := range r.Params.Fields {
		at := slices.IndexFunc(unused, func(want paramPattern) bool { return want.name == param.Name })
		if at < 0 {
			isRival := slices.ContainsFunc(p.params, func(want paramPattern) bool { return want.name.Overlaps(param.Name) })
			isAdmitted := p.otherParams || slices.Contains(named, param.Name)
			if isRival || !isAdmitted {
				return false
			}
			continue
		}
		if !unused[at].value.matches(param.Value) {
			return false
		}
		unused = slices.Delete(unused, at, at+1)
	}
	return len(unused) == 0 && !p.isOutbid(r)
}

// isOutbid reports whether the body or a cookie gives a parameter a value that the pattern does not allow.
// PHP and many others merge them with the query.
func (p urlPattern) isOutbid(r *decode.Request) bool {
	valuesOf := map[decode.Name][]glob{}
	for _, param := range p.params {
		valuesOf[param.name] = append(valuesOf[param.name], param.value)
	}
	for name, values := range valuesOf {
		if slices.ContainsFunc(values, glob.matchesAll) {
			continue
		}
		for _, field := range r.Possible(name) {
			allows := func(value glob) bool { return value.matches(field.Value) }
			if !slices.ContainsFunc(valuesOf[field.Name], allows) {
				return true
			}
		}
	}
	return false
}

// isWholeSite reports whether the pattern has a star in its host, its port, or at the start of its path.
func (p urlPattern) isWholeSite() bool {
	hasStarAtRoot := !p.path.isLiteral() && len(p.path[0]) <= len("/")
	return !p.origin.host.isLiteral() || p.origin.port == anyPort || hasStarAtRoot
}

// pins reports whether the pattern requires one exact value of a parameter.
func (p urlPattern) pins(name string) bool {
	return slices.ContainsFunc(p.params, func(want paramPattern) bool {
		return want.name.Text == name && want.value.isLiteral()
	})
}

// mayCover reports whether some site could take a request for the URL. The request may have other parameters.
func (p urlPattern) mayCover(r *decode.Request) bool {
	if !p.origin.mayCover(r) {
		return false
	}
	if r.IsStream() || r.Rerouted {
		return true
	}
	readings := r.PathReadings()
	matches := func(reading string) bool { return p.matchesPath(p.loosePath, reading) }
	hasPath := p.rawPath == "" || readings.Any || slices.ContainsFunc(readings.Paths, matches)
	isMissing := func(want paramPattern) bool {
		return !mayHave(r, want.name, func(value string) bool { return want.looseValue.matches(loosen(value)) })
	}
	return hasPath && !slices.ContainsFunc(p.params, isMissing)
}
