package manifest_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/polyfn/polyfn/test/testutil"
)

func TestLoad_IgnoreRulesMatchGit(t *testing.T) {
	files := map[string]string{"handler.js": "main"}
	for _, dir := range []string{"", "a/", "b/", "a/b/", "b/a/a/"} {
		for _, name := range []string{"x.js", "y.txt", "z", "{z}"} {
			files["fn/"+dir+name] = "text"
		}
	}
	files["fn/handler.js"] = "main"
	root := testutil.WriteFiles(t, t.TempDir(), files)
	runGit := func(args ...string) string {
		command := exec.CommandContext(t.Context(), "git", append([]string{"-c", "core.excludesFile=" + os.DevNull}, args...)...)
		command.Dir = filepath.Join(root, "fn")
		out, err := command.Output()
		require.NoError(t, err)
		return string(out)
	}
	runGit("init", "--quiet", root)

	segmentGenerator := rapid.SampledFrom([]string{"a", "b", "z", "{z}", "*", "**", "*.js", "?.txt", "[ab]", "[!a]"})
	ruleGenerator := rapid.Custom(func(t *rapid.T) string {
		return rapid.SampledFrom([]string{"", "", "!", "/", "!/", "fn/"}).Draw(t, "start") +
			strings.Join(rapid.SliceOfN(segmentGenerator, 1, 3).Draw(t, "segments"), "/") +
			rapid.SampledFrom([]string{"", "", "/", "  "}).Draw(t, "end")
	})
	testutil.CheckProperty(t, func(rt *rapid.T) {
		for _, dir := range []string{".", "fn", "fn/a"} {
			rules := append(rapid.SliceOfN(ruleGenerator, 0, 3).Draw(rt, dir), "!/fn/")
			require.NoError(rt, os.WriteFile(filepath.Join(root, dir, ".gitignore"), []byte(strings.Join(rules, "\n")), 0o600))
		}
		expected := slices.DeleteFunc(strings.Fields(runGit("ls-files", "--others", "--exclude-standard")), func(name string) bool {
			return name == "handler.js" || filepath.Base(name) == ".gitignore"
		})
		require.ElementsMatch(rt, expected, listFileNames(t, loadSingleObject(t, root, "fn")))
	})
}
