// Package opt holds values that may be unknown, so that unknown is never read as zero.
package opt

// Value is a T, or nothing. The zero Value is unknown.
type Value[T any] struct {
	value T
	known bool
}

// Of returns a known value.
func Of[T any](value T) Value[T] { return Value[T]{value, true} }

// If returns a value that is known only if known is true.
func If[T any](value T, known bool) Value[T] {
	if !known {
		return Value[T]{}
	}
	return Of(value)
}

// FromPointer treats nil as unknown.
func FromPointer[T any](pointer *T) Value[T] {
	if pointer == nil {
		return Value[T]{}
	}
	return Of(*pointer)
}

// Get returns the value and whether it is known.
func (v Value[T]) Get() (T, bool) { return v.value, v.known }

// Known reports whether there is a value.
func (v Value[T]) Known() bool { return v.known }

// Or returns the value, or fallback if it is unknown.
func (v Value[T]) Or(fallback T) T {
	if v.known {
		return v.value
	}
	return fallback
}

// Pointer returns nil for an unknown value, which JSON writes as null.
func (v Value[T]) Pointer() *T {
	if !v.known {
		return nil
	}
	value := v.value
	return &value
}

// Convert gives a whole number another width.
func Convert[To, From int | int64](v Value[From]) Value[To] { return Value[To]{To(v.value), v.known} }

// Sum adds what is known. It is unknown only if both terms are.
func Sum(a, b Value[int64]) Value[int64] {
	return If(a.value+b.value, a.known || b.known)
}

// Max returns the greater of what is known. It is unknown only if both are.
func Max(a, b Value[int64]) Value[int64] {
	if !a.known || b.known && b.value > a.value {
		return b
	}
	return a
}
