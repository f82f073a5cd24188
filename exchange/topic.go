package exchange

import (
	"bytes"
	"slices"
	"strings"

	"github.com/warren/warren/internal/message"
)

// topic is a trie of patterns, one word for each level.
type topic[B comparable] struct {
	words      map[string]*topic[B]
	star, hash *topic[B]
	bindings   set[B] // whose pattern ends here
}

func words(pattern string) []string {
	if pattern == "" {
		return nil
	}
	return strings.Split(pattern, ".")
}

func (t *topic[B]) child(word string) *topic[B] {
	switch word {
	case "*":
		return t.star
	case "#":
		return t.hash
	}
	return t.words[word]
}

func (t *topic[B]) setChild(word string, child *topic[B]) {
	switch {
	case word == "*":
		t.star = child
	case word == "#":
		t.hash = child
	case child == nil:
		delete(t.words, word)
	case t.words == nil:
		t.words = map[string]*topic[B]{word: child}
	default:
		t.words[word] = child
	}
}

func (t *topic[B]) Bind(b B, r Rule) {
	for _, word := range words(r.Key) {
		if t.child(word) == nil {
			t.setChild(word, new(topic[B]))
		}
		t = t.child(word)
	}
	t.bindings.add(b)
}

func (t *topic[B]) Unbind(b B, r Rule) { t.remove(b, words(r.Key)) }

// remove reports whether it has left t empty.
func (t *topic[B]) remove(b B, path []string) bool {
	if len(path) == 0 {
		t.bindings.remove(b)
	} else if t.child(path[0]).remove(b, path[1:]) {
		t.setChild(path[0], nil)
	}
	return len(t.bindings.members) == 0 && len(t.words) == 0 && t.star == nil && t.hash == nil
}

// Match follows all patterns at once, a word at a time, so it never backtracks.
// A "#" takes any number of words, so once it has been reached it stays in play.
func (t *topic[B]) Match(out []B, key []byte, _ message.Properties) []B {
	var scratch [3][16]*topic[B]
	here, next, hashes := append(scratch[0][:0], t), scratch[1][:0], t.appendHashes(scratch[2][:0])
	for more := len(key) > 0; more && len(here)+len(hashes) > 0; {
		word := key
		if dot := bytes.IndexByte(key, '.'); dot >= 0 {
			word, key = key[:dot], key[dot+1:]
		} else {
			more = false
		}
		for _, node := range here {
			next = node.appendSteps(next, word)
		}
		for _, node := range hashes {
			next = node.appendSteps(next, word)
		}
		for _, node := range next {
			hashes = node.appendHashes(hashes)
		}
		here, next = next, here[:0]
	}
	for _, node := range here {
		out = append(out, node.bindings.members...)
	}
	for _, node := range hashes {
		out = append(out, node.bindings.members...)
	}
	return out
}

func (t *topic[B]) appendSteps(nodes []*topic[B], word []byte) []*topic[B] {
	if child := t.words[string(word)]; child != nil {
		nodes = append(nodes, child)
	}
	if t.star != nil {
		nodes = append(nodes, t.star)
	}
	return nodes
}

func (t *topic[B]) appendHashes(hashes []*topic[B]) []*topic[B] {
	if t.hash == nil || slices.Contains(hashes, t.hash) {
		return hashes
	}
	for node := t.hash; node != nil; node = node.hash {
		hashes = append(hashes, node)
	}
	return hashes
}
