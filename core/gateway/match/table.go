// Package match finds the route match rule for a request. The cost of an update or a lookup does not depend on the
// number of rules.
package match

import (
	"slices"
	"strings"
)

// Rule is a path prefix on one listener and host. An empty Host matches any host.
type Rule struct {
	Port int32
	Host string
	Path string
}

// key returns the rule's map key. It represents the root path as "", so that every prefix is a sequence of "/segment".
func (c Rule) key() Rule {
	c.Path = strings.TrimSuffix(c.Path, "/")
	return c
}

// Table maps rules to values. Its zero value is empty. It does no locking, but a slice returned by Find is never
// modified.
type Table[T comparable] struct {
	values map[Rule][]T
	// maxPathLength is the length of the longest path ever added, which bounds the lookup cost of a very long path.
	maxPathLength int
}

// Add appends value to the values of rule.
func (t *Table[T]) Add(rule Rule, value T) {
	if t.values == nil {
		t.values = map[Rule][]T{}
	}
	key := rule.key()
	t.values[key] = append(slices.Clip(t.values[key]), value)
	t.maxPathLength = max(t.maxPathLength, len(key.Path))
}

// Remove deletes value from the values of rule.
func (t *Table[T]) Remove(rule Rule, value T) {
	key := rule.key()
	remainingValues := slices.DeleteFunc(slices.Clone(t.values[key]), func(other T) bool { return other == value })
	if len(remainingValues) == 0 {
		delete(t.values, key)
	} else {
		t.values[key] = remainingValues
	}
}

// Find returns the values of the best matching rule, and the number of segments in its path. Rules for host take
// precedence over rules for any host; among these, the longest prefix of whole segments is selected.
func (t *Table[T]) Find(port int32, host string, path Path) (values []T, segmentCount int) {
	longestPrefix := strings.TrimSuffix(path.unescaped, "/")
	if len(longestPrefix) > t.maxPathLength {
		longestPrefix = getParentPath(longestPrefix[:t.maxPathLength+1])
	}
	for _, host := range [...]string{host, ""} {
		for prefix := longestPrefix; ; prefix = getParentPath(prefix) {
			if values := t.values[Rule{Port: port, Host: host, Path: prefix}]; values != nil {
				return values, strings.Count(prefix, "/")
			}
			if prefix == "" {
				break
			}
		}
	}
	return nil, 0
}

func getParentPath(path string) string { return path[:strings.LastIndexByte(path, '/')] }
