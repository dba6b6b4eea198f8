package node_test

import (
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podtailor/podtailor/internal/testkit"
)

// It runs away from the checkout, with the CLI, the chart and the image that `make dist` builds.
// Its sh blocks run in one shell. A text block shows lines that the block before it prints, with ... for any text, and
// only a block that shows an error may fail.
func TestTheTutorial(t *testing.T) {
	e := onOwnNode(t)
	dir, _ := e.unpackDist()
	e.shell(dir, "", "mkdir -p manifests/chart; tar -xzf podtailor-*.tgz -C manifests/chart --strip-components 1")

	page := string(testkit.Read(t, "docs/tutorial.md"))
	blocks := regexp.MustCompile("(?s)```(\\w+)\n(.*?)```").FindAllStringSubmatch(page, -1)
	// The first block builds and pushes the image, which is on the node already. The page says what to type in its
	// place.
	require.Contains(t, blocks[0][2], "$REGISTRY/podtailor:"+e.version())
	script := regexp.MustCompile("type `(REGISTRY=[^`]+)`").FindStringSubmatch(page)[1] + "\nREGISTRY=" + path.Dir(
		distImage,
	) + "\n"
	const between = "-- the end of a block --\n"
	shown := []string{}
	for i, block := range blocks[1:] {
		if block[1] == "text" {
			shown[len(shown)-1] = block[2]
			continue
		}
		if next := i + 2; next < len(blocks) && strings.HasPrefix(blocks[next][2], "Error") {
			script += "set +e\n"
		}
		script, shown = script+block[2]+"set -e; echo "+between, append(shown, "")
	}
	printed := strings.Split(e.shell(dir, dir, script), between)
	require.Len(t, printed, len(shown)+1)
	for i, text := range shown {
		for line := range strings.Lines(text) {
			words := strings.ReplaceAll(regexp.QuoteMeta(strings.Join(strings.Fields(line), " ")), `\.\.\.`, ".*")
			assert.Regexp(t, strings.ReplaceAll(words, " ", " +"), printed[i])
		}
	}
}
