// Package version says which build this is.
package version

import "runtime/debug"

// release is set by the linker in `make build`.
var release string

// String returns the release, the module version of a `go install`, or "(devel)".
func String() string {
	if info, ok := debug.ReadBuildInfo(); release == "" && ok {
		return info.Main.Version
	}
	return release
}
