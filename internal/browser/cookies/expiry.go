package cookies

import (
	"errors"
	"math"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"cubby/internal/guest/proto/webstate"
)

const (
	// latestExpiry is the end of the year 9999, past which Playwright refuses a cookie.
	latestExpiry = 253402300799
	// Chromium's database counts microseconds from 1601.
	secondsFrom1601 = 11644473600
)

var (
	errUnreadableExpiry = errors.New("its expiry is not seconds since 1970, or a date like 2030-02-01T12:00:00Z")
	errAmbiguousExpiry  = errors.New("its expiry could have the day or the month first, so write it like 2030-02-01")
)

var (
	// groupedDigits is a number that a spreadsheet has shown, with too many groups to be a fraction or a date.
	groupedDigits = regexp.MustCompile(`^\d{1,3}([,.' ]\d{3}){3,5}$`)
	notDigit      = regexp.MustCompile(`\D`)
)

// parseExpiry returns seconds since 1970, or webstate.Session.
func parseExpiry(text string) (float64, error) {
	text = strings.ToUpper(strings.Join(strings.Fields(text), " "))
	if text == "" || text == "SESSION" || text == "NULL" || text == "NONE" {
		return webstate.Session, nil
	}
	if groupedDigits.MatchString(text) {
		text = notDigit.ReplaceAllString(text, "")
	}
	if number, err := strconv.ParseFloat(text, 64); err == nil && !math.IsNaN(number) {
		return min(inSeconds(number), latestExpiry), nil
	}
	date, err := parseDate(text)
	// Tools write "none" as a date: -1 as the last second of 1969, and zero as the year 1601 or 1.
	if err != nil || date.UnixMilli() < 0 {
		return webstate.Session, err
	}
	return min(float64(date.UnixMilli())/1e3, latestExpiry), nil
}

func isDateBefore1970(text string) bool {
	if text == "" {
		return false
	}
	date, err := parseDate(strings.ToUpper(text))
	return err == nil && date.UnixMilli() < 0
}

// expiryAfter turns a Max-Age into an expiry. A Max-Age of zero or less gives a date in the past.
func expiryAfter(start time.Time, seconds float64) string {
	if seconds <= 0 {
		return "1"
	}
	return strconv.FormatInt(start.Unix()+int64(min(seconds, latestExpiry)), 10)
}

// inSeconds converts a timestamp to seconds since 1970. The number's size tells its unit, since the ranges of the
// units do not overlap for dates from 2001 on.
func inSeconds(number float64) float64 {
	switch {
	case number <= 0:
		return webstate.Session
	case number < 1e12:
		return number
	case number < 1e15:
		return number / 1e3
	case number < secondsFrom1601*1e6:
		return number / 1e6
	}
	return number/1e6 - secondsFrom1601
}

var (
	// decoration is a weekday, and the zone's name that JavaScript adds.
	decoration = regexp.MustCompile(`^(MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*,? | \(.*\)$`)
	yearLast   = regexp.MustCompile(`^(\d\d?)[./-](\d\d?)[./-](\d{4})`)

	dayLayouts = []string{
		"2006-1-2", "2006/1/2", "2 Jan 2006", "2-Jan-2006", "2-Jan-06", "2 January 2006", "Jan 2 2006", "January 2 2006",
	}
	clockLayouts = []string{"T15:04:05", " 15:04:05", "", "T15:04", " 15:04", " 3:04:05 PM", " 3:04 PM"}
	zoneLayouts  = []string{"Z07:00", " GMT", "", " UTC", "Z0700", " Z0700", " Z07:00", " GMT-0700"}
)

// parseDate parses a date that is in upper case. A date without a zone is in UTC.
func parseDate(text string) (time.Time, error) {
	const longest = 100
	if len(text) > longest {
		return time.Time{}, errUnreadableExpiry
	}
	if date, err := http.ParseTime(text); err == nil {
		return date, nil
	}
	text = strings.ReplaceAll(decoration.ReplaceAllString(text, ""), ",", "")
	if !yearLast.MatchString(text) {
		return parseLayouts(text)
	}
	dayFirst, dayErr := parseLayouts(yearLast.ReplaceAllString(text, "$3-$2-$1"))
	monthFirst, monthErr := parseLayouts(yearLast.ReplaceAllString(text, "$3-$1-$2"))
	switch {
	case dayErr != nil:
		return monthFirst, monthErr
	case monthErr == nil && !monthFirst.Equal(dayFirst):
		return time.Time{}, errAmbiguousExpiry
	}
	return dayFirst, nil
}

func parseLayouts(text string) (time.Time, error) {
	for _, day := range dayLayouts {
		for _, clock := range clockLayouts {
			for _, zone := range zoneLayouts {
				if date, err := time.Parse(day+clock+zone, text); err == nil {
					return date, nil
				}
			}
		}
	}
	return time.Time{}, errUnreadableExpiry
}
