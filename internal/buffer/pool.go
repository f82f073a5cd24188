// Package buffer recycles slices in power-of-two sizes, so that a steady flow
// of messages makes no garbage and an idle owner can give its memory back.
package buffer

import (
	"math/bits"
	"sync"
	"unsafe"
)

// maxClass bounds pooled slices to 1<<maxClass elements.
const maxClass = 24

// Pool recycles slices of a type that holds no pointers.
type Pool[T any] struct {
	// Each class holds pointers to first elements, since putting a slice into
	// an interface would allocate.
	classes [maxClass + 1]sync.Pool
}

// Bytes is the pool for byte slices.
var Bytes Pool[byte]

// Get returns an empty slice with room for n elements, which are not zeroed.
func (p *Pool[T]) Get(n int) []T {
	class := bits.Len(uint(max(n, 1) - 1))
	if class > maxClass {
		return make([]T, 0, n)
	}
	if first, ok := p.classes[class].Get().(*T); ok {
		return unsafe.Slice(first, 1<<class)[:0]
	}
	return make([]T, 0, 1<<class)
}

// Put takes back a slice that nothing refers to any more.
func (p *Pool[T]) Put(s []T) {
	if class := bits.Len(uint(cap(s))) - 1; class >= 0 && class <= maxClass && cap(s) == 1<<class {
		p.classes[class].Put(unsafe.SliceData(s))
	}
}

// Grow returns s with room for n more elements. If it has to move them, it
// recycles s.
func (p *Pool[T]) Grow(s []T, n int) []T {
	if len(s)+n <= cap(s) {
		return s
	}
	return p.move(s, max(len(s)+n, 2*cap(s)))
}

func (p *Pool[T]) move(s []T, room int) []T {
	grown := append(p.Get(room), s...)
	p.Put(s)
	return grown
}
