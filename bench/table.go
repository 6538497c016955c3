package main

import (
	"errors"
	"fmt"
	"slices"
)

// row is one measurement of Cubby and of the local browser, on one site.
type row struct {
	name, site, unit string
	cubby, local     samples
	// goal is the highest ratio that is accepted, or 0 for a row with no goal.
	goal float64
}

func (r row) ratio() float64 { return r.cubby.median() / r.local.median() }

func (r row) missesGoal() bool { return r.goal > 0 && r.ratio() > r.goal }

func (r row) print() {
	describe := func(s samples) string {
		return fmt.Sprintf("%.0f %s (%.0f to %.0f)", s.median(), r.unit, slices.Min(s), slices.Max(s))
	}
	fmt.Printf("  %-46s %-26s local %-24s %5.2f x, n=%d\n",
		r.name, describe(r.cubby), describe(r.local), r.ratio(), len(r.cubby))
}

// table has the rows of all comparisons, on all sites.
type table struct{ rows []row }

// print writes a line for each kind of row, and a column for each site.
func (t *table) print() {
	sites := t.firstOfEach(func(r row) string { return r.site })
	const nameAndGoal, cell = "\n  %-50s %-4s", " %-25s"
	fmt.Print("\nCubby / local browser = ratio (medians; * marks a missed goal)")
	fmt.Printf(nameAndGoal, "", "goal")
	for _, column := range sites {
		fmt.Printf(cell, "  "+column.site)
	}
	for _, line := range t.firstOfEach(func(r row) string { return r.name }) {
		goal := ""
		if line.goal > 0 {
			goal = fmt.Sprint(line.goal)
		}
		fmt.Printf(nameAndGoal, line.name+", "+line.unit, goal)
		for _, column := range sites {
			fmt.Printf(cell, t.cell(line.name, column.site))
		}
	}
	fmt.Println()
}

// firstOfEach returns the first row with each key.
func (t *table) firstOfEach(key func(row) string) (first []row) {
	seen := map[string]bool{}
	for _, r := range t.rows {
		if !seen[key(r)] {
			first = append(first, r)
		}
		seen[key(r)] = true
	}
	return first
}

func (t *table) cell(name, site string) string {
	for _, r := range t.rows {
		if r.name == name && r.site == site {
			mark := map[bool]string{true: "*"}[r.missesGoal()]
			return fmt.Sprintf("%6.0f / %6.0f = %5.2f%s", r.cubby.median(), r.local.median(), r.ratio(), mark)
		}
	}
	return "not measured"
}

func (t *table) missedGoals() error {
	if slices.ContainsFunc(t.rows, row.missesGoal) {
		return errors.New("the table marks the goals that were missed")
	}
	return nil
}
