package files

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/podtailor/podtailor/pkg/profiles"
)

func isKustomization(path string) bool {
	return slices.Contains(konfig.RecognizedKustomizationFileNames(), filepath.Base(path))
}

// kustomizationIn returns the folder's kustomization file, or "".
func kustomizationIn(folder string) string {
	for _, name := range konfig.RecognizedKustomizationFileNames() {
		if info, err := os.Stat(filepath.Join(folder, name)); err == nil && !info.IsDir() {
			return filepath.Join(folder, name)
		}
	}
	return ""
}

// build is one run of kustomize. It is also the file system that kustomize reads, and so sees each input first.
type build struct {
	filesys.FileSystem
	kustomization string
	edited        map[string][]byte
	inputs        profiles.Inputs
	// read holds the real path of each input.
	read map[string]bool
	// roots holds the folder of each kustomization that has been read.
	roots []string
	// refusals are our own reasons to stop the build.
	refusals profiles.Faults
	// mayHoldSecret is set if an input looks like a Secret, which kustomize's errors could quote.
	mayHoldSecret bool
	// hasOurLabel is set if an input mentions the label that marks profiles.
	hasOurLabel bool
	// isComponent is set if the kustomization is of kind Component.
	isComponent bool
}

// offline guards http.DefaultTransport, which a build replaces while it runs. kustomize offers no other way to refuse a
// download.
var offline sync.Mutex

// run returns the built objects, or else why there are none.
func (b *build) run() (files []profiles.File, faults profiles.Faults) {
	objects, err := b.kustomize()
	if err != nil || len(b.refusals) > 0 {
		return nil, b.failure(err)
	}
	for _, object := range objects.Resources() {
		manifest, err := object.MarshalJSON()
		if err != nil {
			return nil, b.failure(err)
		}
		id := profiles.SourceID{Kind: object.GetKind(), Name: object.GetName()}
		files = append(files, b.inputs.ReadBuilt(b.kustomization, id, manifest))
	}
	return files, nil
}

func (b *build) kustomize() (objects resmap.ResMap, err error) {
	offline.Lock()
	defer offline.Unlock()
	online := http.DefaultTransport
	http.DefaultTransport = b
	defer func() {
		http.DefaultTransport = online
		// kustomize panics on some malformed kustomizations.
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	folder, err := filepath.Abs(filepath.Dir(b.kustomization))
	if err != nil {
		return nil, err
	}
	options := krusty.MakeDefaultOptions()
	// As Flux does, let a kustomization list files outside its folder.
	options.LoadRestrictions = types.LoadRestrictionsNone
	// As kustomize build does, sort the objects unless the kustomization says how. They are applied in that order.
	options.Reorder = krusty.ReorderOptionUnspecified
	return krusty.MakeKustomizer(options).Run(b, folder)
}

// failure says why the build failed: our own refusals if there are any, or else kustomize's error.
func (b *build) failure(err error) profiles.Faults {
	if len(b.refusals) > 0 {
		return b.refusals
	}
	message := "kustomize cannot build it: " + err.Error()
	if b.mayHoldSecret {
		message = "kustomize cannot build it, and its message may quote a Secret; run `kustomize build --load-restrictor LoadRestrictionsNone` to see it"
	}
	return append(b.inputs.Faults, profiles.Fault{Position: profiles.Position{File: b.kustomization}, Message: message})
}

// refuse records a reason to stop the build, and returns it as an error to give to kustomize.
func (b *build) refuse(at profiles.Position, message string) error {
	if fault := (profiles.Fault{Position: at, Message: message}); !slices.Contains(b.refusals, fault) {
		b.refusals = append(b.refusals, fault)
	}
	return errors.New(message)
}

const notFetched = "names something remote, and podtailor fetches nothing; keep a copy in the repository, or pipe `kustomize build` into podtailor"

// RoundTrip refuses every download.
func (b *build) RoundTrip(*http.Request) (*http.Response, error) {
	return nil, b.refuse(profiles.Position{File: b.kustomization}, notFetched)
}

var (
	secretMark = regexp.MustCompile(`(?i)secretGenerator|kind"?\s*:\s*["']?Secret|stringData`)
	// remote matches whatever kustomize would hand to git.
	remote = regexp.MustCompile(`(?i)^(git::|[a-z][a-z0-9+.-]*://|[a-z][a-z0-9-]*@[^/:]*[/:]|github\.com[/:])`)
)

// ReadFile gives kustomize one input, which it names by its real path. It puts edited text in the place of the file's,
// and checks it.
func (b *build) ReadFile(path string) ([]byte, error) {
	name := b.shown(path)
	if info, err := os.Stat(path); err != nil || info.IsDir() {
		return nil, cmp.Or(err, fmt.Errorf("%s is a folder", name))
	} else if !info.Mode().IsRegular() {
		return nil, b.refuse(profiles.Position{File: name}, "is a pipe, socket or device, not a file")
	}
	if !b.mayRead(path) {
		return nil, b.refuse(
			profiles.Position{File: name},
			"is outside the repository, where Flux cannot read it either",
		)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }() // It was only read.
	data, err := io.ReadAll(io.LimitReader(file, profiles.MaxFileSize+1))
	if text, isEdited := b.edited[name]; isEdited {
		data = text
	}
	// A base that several overlays use is read, and its aliases are expanded, for each of them.
	if err != nil || b.read[path] && !bytes.Contains(data, []byte("*")) {
		return data, err
	}
	b.mayHoldSecret = b.mayHoldSecret || secretMark.Match(data)
	b.hasOurLabel = b.hasOurLabel || bytes.Contains(data, []byte(profiles.SourceLabel))
	if err := b.inputs.Add(name, data); err != nil {
		b.refusals = append(b.refusals, b.inputs.Faults[len(b.inputs.Faults)-1])
		return nil, err
	}
	if isKustomization(path) {
		err = b.checkEntries(name, data)
	}
	b.read[path] = err == nil
	return data, err
}

// mayRead reports whether a file lies in the git repository, if there is one, or in the folder of some kustomization.
// Otherwise a pull request could have any file of the machine quoted in an error.
func (b *build) mayRead(path string) bool {
	if isKustomization(path) {
		b.roots = append(b.roots, filepath.Dir(realPath(path)))
	}
	repository := repositoryOf(realPath(b.kustomization))
	holdsIt := func(root string) bool {
		relative, err := filepath.Rel(root, realPath(path))
		return err == nil && filepath.IsLocal(relative)
	}
	return repository == "" || holdsIt(repository) || slices.ContainsFunc(b.roots, holdsIt)
}

// repositoryOf returns the nearest folder above the path that has a .git, or "".
func repositoryOf(path string) string {
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		if _, err := os.Stat(filepath.Join(filepath.Dir(path), ".git")); err == nil {
			return filepath.Dir(path)
		}
	}
	return ""
}

// checkEntries refuses a kustomization that names something remote, before kustomize can run git. It also names a
// missing file itself, since kustomize's own message is withheld when it may quote a Secret.
func (b *build) checkEntries(name string, data []byte) (err error) {
	var k types.Kustomization
	if k.Unmarshal(data) != nil {
		return nil // kustomize fails on it in the same way, and says why.
	}
	if k.Kind == types.ComponentKind && realPath(name) == realPath(b.kustomization) {
		b.isComponent = true
	}
	paths := slices.Concat(k.Resources, k.Bases, k.Components) // kustomize still reads bases.
	for _, generator := range k.ConfigMapGenerator {
		paths = append(paths, generator.FileSources...)
	}
	for _, generator := range k.SecretGenerator {
		paths = append(paths, generator.FileSources...)
	}
	for _, entry := range slices.Concat(paths, k.Generators, k.Transformers, k.Validators) {
		if remote.MatchString(entry) {
			err = b.refuse(positionOf(entry, name, data), notFetched)
		}
	}
	if err != nil {
		return err
	}
	for _, entry := range paths {
		_, err := os.Stat(filepath.Join(filepath.Dir(name), entry))
		if errors.Is(err, os.ErrNotExist) && plainPath.MatchString(entry) {
			return b.refuse(positionOf(entry, name, data), entry+" does not exist")
		}
	}
	return nil
}

// positionOf returns where the text first occurs in a file's data, or only the file's name if it does not.
func positionOf(text, file string, data []byte) profiles.Position {
	before, _, _ := bytes.Cut(data, []byte(text))
	if len(before) == len(data) {
		return profiles.Position{File: file}
	}
	return profiles.Position{
		File:   file,
		Line:   1 + bytes.Count(before, []byte("\n")),
		Column: len(before) - bytes.LastIndexByte(before, '\n'),
	}
}

// plainPath matches an ordinary relative path. Other entries, such as KEY=PATH, are left for kustomize to check.
var plainPath = regexp.MustCompile(`^[\w.][\w./-]*$`)

// shown returns a real path as the user would write it.
func (b *build) shown(path string) string {
	folder := filepath.Dir(b.kustomization)
	relative, err := filepath.Rel(realPath(folder), path)
	if err == nil && realPath(filepath.Join(folder, relative)) == realPath(path) {
		return filepath.Join(folder, relative)
	}
	return path
}
