package httpapi

import (
	"time"
)

// body is a JSON request or reply.
type body[T any] struct{ Body T }

// none is no input, or no reply.
type none struct{}

func reply[T any](value T, err error) (*body[T], error) {
	if err != nil {
		return nil, err
	}
	return &body[T]{value}, nil
}

// convertAll never returns nil, which would be null in JSON.
func convertAll[From, To any](list []From, convert func(From) To) []To {
	converted := make([]To, len(list))
	for i, item := range list {
		converted[i] = convert(item)
	}
	return converted
}

// WithBody is a request about a sandbox whose body may be left out.
type WithBody[T any] struct {
	InSandbox
	Body *T
}

func orZero[T any](value *T) (result T) {
	setIfGiven(&result, value)
	return result
}

func setIfGiven[T any](field, value *T) {
	if value != nil {
		*field = *value
	}
}

func setSecondsIfGiven(field *time.Duration, count *int) {
	if count != nil {
		*field = seconds(*count)
	}
}

func seconds(count int) time.Duration { return time.Duration(count) * time.Second }
