package ui

import (
	"hash/maphash"
	"math/rand/v2"
	"reflect"
	"testing"

	tea "charm.land/bubbletea/v2"
)

func TestViewChangesNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, scene := range []string{"overview", "late-oom", "cluster", "orphans"} {
		m := viewOf(Options{First: played(t, scene), Stop: (&signals{}).send}, 80, 24)
		for _, key := range everyKey {
			m.typeKeys(key)
			m.Update(tea.WindowSizeMsg{Width: 20 + random.IntN(120), Height: 3 + random.IntN(40)})
			before := fingerprint(m)
			first := m.frame()
			if fingerprint(m) != before || m.frame() != first {
				t.Fatalf("in %s after %q, View changed the model:\n%s", scene, key, first)
			}
			m.typeKeys("0")
			if fingerprint(m) == before && key == "left" {
				t.Fatal("the fingerprint misses a change of the cursor")
			}
		}
	}
}

var fingerprintSeed = maphash.MakeSeed()

// fingerprint hashes all that can be reached from a model, but for functions.
func fingerprint(m *model) uint64 { return hashes{}.of(reflect.ValueOf(m)) }

// hashes remembers what each pointer leads to, since rows and scenes share much.
type hashes map[pointer]uint64

type pointer struct {
	to      reflect.Type
	address uintptr
}

func mix(a, b uint64) uint64 { return maphash.Comparable(fingerprintSeed, [2]uint64{a, b}) }

func (known hashes) of(v reflect.Value) (hash uint64) {
	switch {
	case v.CanInt():
		return uint64(v.Int())
	case v.CanUint():
		return v.Uint()
	case v.CanFloat():
		return maphash.Comparable(fingerprintSeed, v.Float())
	}
	switch v.Kind() {
	case reflect.Bool:
		return maphash.Comparable(fingerprintSeed, v.Bool())
	case reflect.String:
		return maphash.String(fingerprintSeed, v.String())
	case reflect.Interface:
		return known.of(v.Elem())
	case reflect.Pointer:
		p := pointer{v.Type(), v.Pointer()}
		if _, ok := known[p]; !ok {
			known[p] = known.of(v.Elem())
		}
		return known[p]
	case reflect.Struct:
		for i := range v.NumField() {
			hash = mix(hash, known.of(v.Field(i)))
		}
	case reflect.Slice, reflect.Array:
		for i := range v.Len() {
			hash = mix(hash, known.of(v.Index(i)))
		}
	case reflect.Map:
		for key, value := range v.Seq2() {
			hash += mix(known.of(key), known.of(value)) // in any order
		}
	}
	return hash
}
