package drive

import (
	"testing"

	"pgregory.net/rapid"
)

func TestReformatting(t *testing.T) {
	for _, pair := range [][2]string{
		{"4111111111111111", "4111 1111 1111 1111"}, {"555-123-4567", "(555) 123-4567"}, {"gb29 nwbk 6016 1331 9268 19", "GB29NWBK60161331926819"},
		{"1230", "12 / 30"}, {"12/30", "12 / 30"}, {"01022030", "01.02.2030"}, {" tea ", "TEA"}, {"a\r\nb", "a\nb"},
		{"1000", "$1,000.00"}, {"1000", "1.000,00 €"}, {"12.5", "12.50"}, {"-5", "-5.00"}, {"12", "12__"},
	} {
		if !isReformatted(pair[0], pair[1]) {
			t.Errorf("%q to %q is harmless", pair[0], pair[1])
		}
	}
	for _, pair := range [][2]string{
		{"1234", "12.34"}, {"123456", "1,234.56"}, {"1.5", "15"}, {"1,5", "15"}, {"1.234", "1234"}, {"-5", "5"}, {"5", "-5"}, {"5", "(5)"},
		{"1/2", "12"}, {"10-20", "1020"}, {"Ann Lee", "AnnLee"}, {"a_b", "ab"}, {"a\nb", "a b"}, {"007", "7"}, {"Zoë", "Zo"}, {"10", "100"},
		{"$5", "€5"}, {"5", ""}, {"-12345678", "12345678"}, {"12345678.9", "123456789"}, {"+4930123456", "4930123456"}, {"ab", "a_b"},
		{"1/12/2030", "11/22/030"}, {"2030-12-31", "20/30/1231"},
	} {
		if isReformatted(pair[0], pair[1]) {
			t.Errorf("%q to %q changes the meaning", pair[0], pair[1])
		}
	}
}

func TestLosingALetterOrADigitIsNoReformat(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		around := rapid.StringMatching(`[0-9a-c .,/$-]{0,10}`)
		before, after := around.Draw(t, "before"), around.Draw(t, "after")
		typed := before + rapid.StringMatching(`[1-9a-c]`).Draw(t, "lost") + after
		if isReformatted(typed, before+after) || isReformatted(before+after, typed) {
			t.Fatalf("%q and %q pass for the same", typed, before+after)
		}
	})
}

func FuzzIsReformatted(f *testing.F) {
	f.Add("1000", "$1,000.00")
	f.Fuzz(func(t *testing.T, typed, held string) {
		if isReformatted(typed, held); !isReformatted(typed, typed) {
			t.Errorf("%q differs from itself", typed)
		}
	})
}
