package specfile

import (
	"slices"
	"strings"

	"github.com/goccy/go-yaml/token"
)

// rejoinColons mends a fault of the lexer. Between braces it splits
// api.example:8443 at the colon, although only a colon and a space end a key.
func rejoinColons(tokens token.Tokens) token.Tokens {
	var mended token.Tokens
	for i := 0; i < len(tokens); i++ {
		current := tokens[i]
		for i+2 < len(tokens) && tokens[i+1].Type == token.MappingValueType && touchesColon(current, tokens[i+2]) {
			rest := tokens[i+2]
			current = token.String(current.Value+":"+rest.Value, current.Origin+":"+rest.Origin, current.Position)
			i += 2
		}
		mended.Add(current)
	}
	return mended
}

func touchesColon(before, after *token.Token) bool {
	return isPlain(before) && isPlain(after) && before.Position.Line == after.Position.Line &&
		strings.HasSuffix(before.Origin, before.Value) && strings.HasPrefix(after.Origin, after.Value)
}

func isPlain(t *token.Token) bool {
	return slices.Contains([]token.Type{
		token.StringType, token.IntegerType, token.OctetIntegerType, token.HexIntegerType, token.BinaryIntegerType,
		token.FloatType, token.BoolType, token.NullType,
	}, t.Type)
}
