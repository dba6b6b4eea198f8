package internal_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podtailor/podtailor/e2e/tools"
)

const module = "github.com/podtailor/podtailor/"

func TestImportsRunOneWay(t *testing.T) {
	// x/net/trace runs a template, which keeps the linker from dropping unused methods, and doubles the server's size.
	for packages, forbidden := range map[string][]string{
		"cmd/podtailor":        {module + "internal/usage/collect", module + "internal/controller", module + "internal/metrics", module + "internal/server", "github.com/prometheus/"},
		"cmd/webhook":          {module + "internal/cli", "golang.org/x/net/trace"},
		"internal/webhook/...": {module + "internal/usage/collect", module + "internal/controller"},
		"internal/decide":      {module + "internal/cluster", "k8s.io/client-go/"},
		"internal/usage/...":   {module + "internal/cli", module + "internal/controller", module + "internal/webhook"},
		"internal/usage":       {module + "internal/usage/", "k8s.io/client-go/"},
		"internal/podlife":     {module + "internal/decide", "k8s.io/client-go/"},
		"pkg/...":              {module + "internal/", "k8s.io/client-go/"},
		"pkg/profiles":         {module + "pkg/mutate", module + "pkg/validate"},
		"pkg/runners":          {module + "pkg/mutate", module + "pkg/validate", module + "pkg/profiles"},
	} {
		t.Run(packages, func(t *testing.T) {
			linked, err := exec.CommandContext(t.Context(), "go", "list", "-deps", module+packages).Output()
			require.NoError(t, err)
			for name := range strings.FieldsSeq(string(linked)) {
				if dir, ours := strings.CutPrefix(name, module); ours {
					_, _ = os.ReadDir(
						tools.Path(dir),
					) // Otherwise go test would reuse its result after the package has changed.
				}
				for _, prefix := range forbidden {
					assert.False(t, strings.HasPrefix(name, prefix), "it links %s", name)
				}
			}
		})
	}
}
