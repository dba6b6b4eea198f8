// Command release builds all that a release needs. Run it with `make dist`. It publishes nothing.
// One commit, Go version and busybox package always give the same bytes.
package main

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing/fstest"

	"github.com/podtailor/podtailor/e2e/tools"
)

const (
	module   = "github.com/podtailor/podtailor"
	homepage = "https://" + module
)

var allPlatforms = []string{
	"linux/amd64",
	"linux/arm64",
	"darwin/amd64",
	"darwin/arm64",
	"windows/amd64",
	"windows/arm64",
}

// platform is a GOOS and a GOARCH.
type platform struct{ os, arch string }

// release holds the finished files, by name.
type release struct {
	version string
	files   map[string][]byte
}

func main() {
	log.SetFlags(0)
	out := flag.String("out", "dist", "the `folder` to fill")
	platforms := flag.String("platforms", "", "build only for these, such as linux/amd64,darwin/arm64")
	address := flag.String("url", "", "where the archives will be published, for the krew manifest")
	flag.Parse()
	if err := run(*out, *platforms, *address); err != nil {
		log.Fatal("release: ", err)
	}
}

func run(out, platformList, address string) (err error) {
	var platforms []platform
	for name := range strings.SplitSeq(cmp.Or(platformList, strings.Join(allPlatforms, ",")), ",") {
		if !slices.Contains(allPlatforms, name) {
			return fmt.Errorf("%q is not one of %s", name, strings.Join(allPlatforms, ", "))
		}
		system, arch, _ := strings.Cut(name, "/")
		platforms = append(platforms, platform{system, arch})
	}
	r := &release{files: map[string][]byte{}}
	r.version, err = tools.Version()
	if err != nil {
		return err
	}
	if err := r.addManifests(); err != nil {
		return err
	}
	if err := r.addPrograms(platforms); err != nil {
		return err
	}
	address = cmp.Or(strings.TrimSuffix(address, "/"), homepage+"/releases/download/v"+r.version)
	if err := r.addKrewManifest(platforms, address); err != nil {
		return err
	}
	return r.write(out)
}

func (r *release) addManifests() (err error) {
	chart := fstest.MapFS{}
	source := os.DirFS(tools.Path("manifests", "chart"))
	err = fs.WalkDir(source, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasPrefix(entry.Name(), ".") {
			return err
		}
		chart["podtailor/"+path] = &fstest.MapFile{Mode: 0o644}
		chart["podtailor/"+path].Data, err = fs.ReadFile(source, path)
		return err
	})
	if err == nil {
		r.files["podtailor-"+r.version+".tgz"], err = tarGz(chart)
	}
	if err == nil {
		r.files["install.yaml"], err = os.ReadFile(tools.Path("manifests", "install.yaml"))
	}
	return err
}

// addPrograms adds an archive of the CLI for each platform, and for Linux the images of the server and of the CLI.
func (r *release) addPrograms(platforms []platform) error {
	license, err := os.ReadFile(tools.Path("LICENSE"))
	if err != nil {
		return err
	}
	server, cli := map[string]fstest.MapFS{}, map[string]fstest.MapFS{}
	for _, p := range platforms {
		program, err := r.build(p, "podtailor")
		if err != nil {
			return err
		}
		pack := tarGz
		if p.os == "windows" {
			pack = zipped
		}
		contents := fstest.MapFS{p.programName(): program, "LICENSE": {Data: license, Mode: 0o644}}
		r.files[r.archiveName(p)], err = pack(contents)
		if err != nil {
			return err
		}
		if p.os != "linux" {
			continue
		}
		webhook, err := r.build(p, "webhook")
		if err == nil {
			cli[p.arch], err = tools.Busybox(p.arch)
		}
		if err != nil {
			return err
		}
		server[p.arch] = fstest.MapFS{"webhook": webhook}
		cli[p.arch]["bin/podtailor"] = program
	}
	if len(server) == 0 {
		return nil
	}
	return errors.Join(r.addImage("podtailor", "/webhook", server), r.addImage("podtailor-cli", "/bin/podtailor", cli))
}

func (r *release) archiveName(p platform) string {
	name := "podtailor_" + r.version + "_" + p.os + "_" + p.arch
	if p.os == "windows" {
		return name + ".zip"
	}
	return name + ".tar.gz"
}

func (p platform) programName() string {
	if p.os == "windows" {
		return "podtailor.exe"
	}
	return "podtailor"
}

func (r *release) build(p platform, command string) (*fstest.MapFile, error) {
	log.Printf("Building %s for %s/%s", command, p.os, p.arch)
	dir, err := os.MkdirTemp("", "podtailor-release-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, command)
	linkerFlags := "-ldflags=-s -w -X " + module + "/internal/version.release=" + r.version
	build := exec.Command("go", "build", "-trimpath", "-buildvcs=false", linkerFlags, "-o", path, "./cmd/"+command)
	build.Dir = tools.Path()
	// The builder's own settings must not reach a release.
	build.Env = append(
		os.Environ(),
		"CGO_ENABLED=0",
		"GOOS="+p.os,
		"GOARCH="+p.arch,
		"GOAMD64=v1",
		"GOARM64=v8.0",
		"GOFLAGS=",
		"GOEXPERIMENT=",
	)
	if err := tools.Run(build); err != nil {
		return nil, err
	}
	return tools.Program(path)
}

const checksums = "checksums.txt"

// write puts the files and their checksums in the folder. It first removes the files that an earlier run listed there,
// so that no stale one is published.
func (r *release) write(dir string) error {
	err := os.MkdirAll(dir, 0o755)
	earlier, _ := os.ReadFile(filepath.Join(dir, checksums)) // There may have been no earlier run.
	for line := range strings.Lines(string(earlier)) {
		if _, name, isListed := strings.Cut(strings.TrimSpace(line), "  "); isListed {
			_ = os.Remove(filepath.Join(dir, filepath.Base(name))) // It may be gone already.
		}
	}
	var sums []byte
	for _, name := range slices.Sorted(maps.Keys(r.files)) {
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(r.files[name]), name)
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), r.files[name], 0o644))
	}
	log.Printf("Wrote %d files and their checksums to %s", len(r.files), dir)
	return errors.Join(err, os.WriteFile(filepath.Join(dir, checksums), sums, 0o644))
}
