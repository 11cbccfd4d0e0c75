package match

import (
	"net/url"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestNormalizeHost_StripsPortAndCase(t *testing.T) {
	for header, host := range map[string]string{
		"Shop.Example.COM.:8080": "shop.example.com", "shop": "shop", "[::1]:80": "::1", "[::1]": "::1", "10.0.0.1:": "10.0.0.1", "": "",
	} {
		assert.Equal(t, host, NormalizeHost(header), header)
	}
}

// Table must match a linear search after any sequence of additions and removals.
func TestTable_MatchesLinearSearch(t *testing.T) {
	paths := rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "ab", "b"}), 0, 4), func(segments []string) string {
		return "/" + strings.Join(segments, "/")
	})
	rules := rapid.Custom(func(t *rapid.T) Rule {
		return Rule{Port: rapid.Int32Range(1, 2).Draw(t, "port"), Host: rapid.SampledFrom([]string{"", "x", "y"}).Draw(t, "host"), Path: paths.Draw(t, "path")}
	})
	computeRank := func(c Rule) int { return 100*len(c.Host) + len(c.Path) }
	rapid.Check(t, func(t *rapid.T) {
		var table Table[*Rule]
		var addedRules []*Rule
		for _, rule := range rapid.SliceOf(rules).Draw(t, "rules") {
			table.Add(rule, &rule)
			if addedRules = append(addedRules, &rule); rapid.IntRange(0, 3).Draw(t, "remove") == 0 {
				table.Remove(*addedRules[0], addedRules[0])
				addedRules = addedRules[1:]
			}
		}
		request := rules.Draw(t, "request")
		var expected []*Rule
		for _, c := range addedRules {
			switch {
			case c.Port != request.Port || c.Host != "" && c.Host != request.Host || !strings.HasPrefix(request.Path+"/", strings.TrimSuffix(c.Path, "/")+"/"):
			case expected == nil || computeRank(*c) > computeRank(*expected[0]):
				expected = []*Rule{c}
			case computeRank(*c) == computeRank(*expected[0]):
				expected = append(expected, c)
			}
		}
		parsedPath, err := ParsePath(request.Path)
		require.NoError(t, err)
		actual, _ := table.Find(request.Port, request.Host, parsedPath)
		assert.Equal(t, expected, actual)
	})
}

func FuzzFind(f *testing.F) {
	for _, seed := range []string{"/", "/a/b/c", "/a//b/", "/a/%62/../%2e%2E/a", "/a%2Fb", "/a/b%00", "/%", "a", "/a/.../.b", "/é/%C3%A9"} {
		f.Add(seed)
	}
	prefixes := []string{"/", "/a", "/a/b", "/é/é"}
	var table Table[string]
	for _, prefix := range prefixes {
		table.Add(Rule{Path: prefix}, prefix)
	}
	f.Fuzz(func(t *testing.T, escapedPath string) {
		parsedPath, err := ParsePath(escapedPath)
		// An escaped slash is data, so it is replaced by a character that no rule contains.
		unescapedPath, unescapeErr := url.PathUnescape(strings.NewReplacer("%2F", "|", "%2f", "|").Replace(escapedPath))
		if unescapeErr != nil || !strings.HasPrefix(escapedPath, "/") {
			require.Error(t, err)
			return
		}
		require.NoError(t, err)

		cleanPath := path.Clean(unescapedPath)
		expected := "/"
		for _, prefix := range prefixes {
			if strings.HasPrefix(cleanPath+"/", prefix+"/") {
				expected = prefix
			}
		}
		values, segmentCount := table.Find(0, "any", parsedPath)
		require.Equal(t, []string{expected}, values)

		prefix, rest := parsedPath.Split(segmentCount)
		plainPrefix, err := url.PathUnescape(prefix)
		require.NoError(t, err)
		assert.Equal(t, strings.TrimSuffix(expected, "/"), plainPrefix)
		require.True(t, strings.HasPrefix(rest, "/"))
		assert.NotContains(t, rest, "//")
		assert.False(t, slices.ContainsFunc(strings.Split(rest, "/"), func(segment string) bool {
			name, _ := url.PathUnescape(segment)
			return name == "." || name == ".."
		}), "the handler must not be able to escape the prefix with %q", rest)

		reparsedPath, err := ParsePath(parsedPath.escaped)
		require.NoError(t, err)
		assert.Equal(t, parsedPath, reparsedPath)
	})
}
