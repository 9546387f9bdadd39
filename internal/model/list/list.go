// Package list holds the two operations on slices that the standard library lacks.
package list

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
