package match

import (
	"errors"
	"net"
	"net/url"
	"strings"
)

// Path is a normalized request path: it has no empty segments and no dot segments, literal or percent-encoded.
type Path struct {
	// escaped keeps the caller's encoding of each segment. unescaped has the same segments, decoded.
	escaped, unescaped string
}

// ParsePath normalizes an escaped path from a request line.
func ParsePath(escapedPath string) (Path, error) {
	if !strings.HasPrefix(escapedPath, "/") {
		return Path{}, errors.New("the path does not start with a slash")
	}
	if !strings.Contains(escapedPath, "%") && !strings.Contains(escapedPath, "//") && !strings.Contains(escapedPath, "/.") {
		return Path{escaped: escapedPath, unescaped: escapedPath}, nil
	}
	var escapedSegments, unescapedSegments []string
	endsInSlash := false
	for segment := range strings.SplitSeq(escapedPath[1:], "/") {
		name, err := url.PathUnescape(segment)
		if err != nil {
			return Path{}, err
		}
		endsInSlash = name == "" || name == "." || name == ".."
		if name == ".." && len(escapedSegments) > 0 {
			escapedSegments, unescapedSegments = escapedSegments[:len(escapedSegments)-1], unescapedSegments[:len(unescapedSegments)-1]
		} else if !endsInSlash {
			// An escaped slash is data. Replaced by NUL, it neither separates segments nor matches a rule.
			escapedSegments, unescapedSegments = append(escapedSegments, segment), append(unescapedSegments, strings.ReplaceAll(name, "/", "\x00"))
		}
	}
	if endsInSlash {
		escapedSegments, unescapedSegments = append(escapedSegments, ""), append(unescapedSegments, "")
	}
	return Path{escaped: "/" + strings.Join(escapedSegments, "/"), unescaped: "/" + strings.Join(unescapedSegments, "/")}, nil
}

// Split returns the first segmentCount segments of the escaped path as prefix, and the remainder, or "/", as rest.
func (p Path) Split(segmentCount int) (prefix, rest string) {
	end := 0
	for range segmentCount {
		next := strings.IndexByte(p.escaped[end+1:], '/')
		if next < 0 {
			return p.escaped, "/"
		}
		end += next + 1
	}
	return p.escaped[:end], p.escaped[end:]
}

// NormalizeHost returns the name or address in a Host header, in lower case and without port or final dot.
func NormalizeHost(header string) string {
	if strings.Contains(header, ":") {
		if host, _, err := net.SplitHostPort(header); err == nil {
			header = host
		}
	}
	return strings.ToLower(strings.TrimSuffix(strings.Trim(header, "[]"), "."))
}
