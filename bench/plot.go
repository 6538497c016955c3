package main

import (
	"fmt"
	"html"
	"math"
	"slices"
)

// bar is the times of one way to start a sandbox, until its first command returns.
type bar struct {
	driver, name string
	times        samples
}

// bars has every bar of the run, in the order of measurement.
var bars []bar

func (t *testbed) plot(name string, times samples) {
	driver := t.host.Driver
	if t.host.Isolation != driver {
		driver += ", " + t.host.Isolation
	}
	bars = append(bars, bar{driver, name, times})
}

// plotStarts draws each median as a bar, and its range as a line.
func plotStarts() []byte {
	const width, left, span, row = 720, 220, 430, 22
	longest := 0.0
	for _, b := range bars {
		longest = max(longest, slices.Max(b.times))
	}
	scale := span / (math.Ceil(longest*4) / 4)
	var body []byte
	y, driver := 24, ""
	for _, b := range bars {
		if b.driver != driver {
			driver = b.driver
			y += row + 10
			body = fmt.Appendf(body, `<text x="12" y="%d" font-weight="600">%s</text>`+"\n", y, html.EscapeString(driver))
		}
		y += row
		colour := "#3b78c3"
		if b.name == "Floor" {
			colour = "#8c959f"
		}
		body = fmt.Appendf(body, `<text x="24" y="%d">%s</text>`, y, html.EscapeString(b.name))
		body = fmt.Appendf(body, `<rect x="%d" y="%d" width="%.1f" height="14" fill="%s"/>`,
			left, y-11, b.times.median()*scale, colour)
		from, to := left+slices.Min(b.times)*scale, left+slices.Max(b.times)*scale
		body = fmt.Appendf(body, `<path d="M%.1f %dH%.1f" stroke="#1f2328"/>`, from, y-4, to)
		body = fmt.Appendf(body, `<text x="%.1f" y="%d">%.0f ms</text>`+"\n", to+8, y, b.times.median()*1000)
	}
	return fmt.Appendf(nil, svgFrame, width, y+row, body)
}

// svgFrame takes the picture's width, height and body.
const svgFrame = `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d"
font-family="sans-serif" font-size="13" fill="#1f2328">
<rect width="100%%" height="100%%" fill="#fff"/>
<text x="12" y="24" font-size="15">Until a first command has returned: medians, and the range as a line</text>
%s</svg>
`
