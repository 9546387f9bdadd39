// Package list holds the operations on slices that the standard library lacks.
package list

import (
	"cmp"
	"slices"
)

// Filter returns the items that pass, in a new slice. It is nil if none does.
func Filter[T any](items []T, passes func(T) bool) []T {
	var kept []T
	for _, item := range items {
		if passes(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// Map converts each item. It never returns nil, so that an empty list is [] in JSON.
func Map[T, U any](items []T, convert func(T) U) []U {
	converted := make([]U, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

// LowerMedian returns the middle value, or the lesser of two. It sorts the values, of which there must be some.
func LowerMedian[T cmp.Ordered](values []T) T {
	slices.Sort(values)
	return values[(len(values)-1)/2]
}

// UpperMedian is like LowerMedian, but returns the greater of two.
func UpperMedian[T cmp.Ordered](values []T) T {
	slices.Sort(values)
	return values[len(values)/2]
}

// TrueFirst compares for a sort that puts true before false.
func TrueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// Distinct returns the items in order, each once, in a new slice.
func Distinct[T cmp.Ordered](items []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(items)))
}
