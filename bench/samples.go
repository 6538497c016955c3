package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// samples are the results of one kind of measurement.
type samples []float64

func (s *samples) add(value float64) { *s = append(*s, value) }

// addSince adds the seconds since start.
func (s *samples) addSince(start time.Time) { s.add(time.Since(start).Seconds()) }

func (s *samples) addMillisecondsSince(start time.Time) { s.add(millisecondsSince(start)) }

func millisecondsSince(start time.Time) float64 { return time.Since(start).Seconds() * 1000 }

// addPrinted adds the number that a script has printed.
func (s *samples) addPrinted(text string) error {
	value, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err != nil {
		return fmt.Errorf("read a script's result: %w", err)
	}
	s.add(value)
	return nil
}

func (s samples) median() float64 {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

// percentile returns the least sample that rank percent of the samples do not exceed.
func (s samples) percentile(rank int) float64 {
	return slices.Sorted(slices.Values(s))[(len(s)*rank+99)/100-1]
}

func (s samples) print(name, unit string) {
	fmt.Printf("  %-52s %8.3f %-3s (%.3f to %.3f, n=%d)\n", name, s.median(), unit, slices.Min(s), slices.Max(s), len(s))
}

// judge prints a ratio with its goal, and returns an error if the goal was missed.
func judge(name string, ratio float64, goal string, met bool) error {
	verdict := map[bool]string{true: "met", false: "MISSED"}[met]
	fmt.Printf("  %-52s %8.2f x   (goal: %s; %s)\n", name, ratio, goal, verdict)
	if !met {
		return fmt.Errorf("%s is %.2f, and the goal is %s", name, ratio, goal)
	}
	return nil
}

func judgeAtMost(name string, ratio, most float64) error {
	return judge(name, ratio, fmt.Sprint("at most ", most), ratio <= most)
}
