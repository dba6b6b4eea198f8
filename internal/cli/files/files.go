// Package files reads profiles and manifests from the paths that a command is given.
package files

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/podtailor/podtailor/pkg/profiles"
)

// Set is what some paths hold.
type Set struct {
	Profiles  *profiles.Catalogue
	Manifests []profiles.Manifest
	// Faults are those of every file and profile.
	Faults profiles.Faults
	// Count is the number of profiles read, valid or not.
	Count int

	read       map[string]bool
	kustomized []kustomized
	outputs    []output
	// defined holds the first entry of each name, and definedIn the file or kustomization that gave it.
	defined   map[string]*profiles.Entry
	definedIn map[string]string
	sources   int
}

func newSet() *Set {
	return &Set{
		Profiles:  &profiles.Catalogue{},
		read:      map[string]bool{},
		defined:   map[string]*profiles.Entry{},
		definedIn: map[string]string{},
	}
}

// Reader reads paths.
type Reader struct {
	Stdin io.Reader
	// Secret reads bare profiles as they would be read from a Secret.
	Secret bool
	// OnlyManifests is for paths that are read for their pods, where profiles do not count.
	OnlyManifests bool
	// Edited holds text to read in place of some files, by the names that faults give them.
	Edited map[string][]byte

	ignoresKustomizations bool
}

// Read reads files, folders and "-". Its error is for a path that cannot be read at all.
func (r Reader) Read(paths ...string) (*Set, error) {
	set := newSet()
	for _, path := range paths {
		var err error
		switch info, statErr := os.Stat(path); {
		case path == "-":
			err = r.add(set, "<stdin>", r.Stdin, false)
		case statErr == nil && info.IsDir():
			err = r.addFolder(set, path, true)
		case statErr == nil && isKustomization(path):
			err = r.addFolder(set, filepath.Dir(path), true)
		default:
			err = r.addFile(set, path, false)
		}
		if err != nil {
			return nil, err
		}
	}
	if err := r.addKustomized(set); err != nil {
		return nil, err
	}
	for _, source := range set.Profiles.Sources() {
		set.Faults = append(set.Faults, set.Profiles.Resolved(source).AllFaults()...)
	}
	set.Faults.Sort()
	return set, nil
}

// addFolder skips hidden files and folders, such as .git and .github. It follows links.
func (r Reader) addFolder(set *Set, folder string, isNamed bool) error {
	if !set.isNew(folder) {
		return nil
	}
	if !r.ignoresKustomizations && kustomizationIn(folder) != "" {
		set.kustomized = append(set.kustomized, kustomized{folder, isNamed})
		return nil
	}
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		if err != nil || strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		path := filepath.Join(folder, entry.Name())
		switch info, statErr := os.Stat(path); {
		case statErr == nil && info.IsDir():
			err = r.addFolder(set, path, false)
		case !profiles.HasProfileExtension(strings.ToLower(path)):
			if statErr != nil {
				set.Faults = append(
					set.Faults,
					profiles.Fault{
						Position: profiles.Position{File: path},
						Warning:  true,
						Message:  "skipped: it is a link that leads nowhere",
					},
				)
			}
		case statErr == nil && !info.Mode().IsRegular():
			err = fmt.Errorf("%s is a pipe, socket or device, not a file; remove it, or give it by name", path)
		default:
			err = r.addFile(set, path, true)
		}
	}
	return err
}

// isNew is true the first time that it is given a file or folder, by whichever link.
func (s *Set) isNew(path string) bool {
	path = realPath(path)
	isNew := !s.read[path]
	s.read[path] = true
	return isNew
}

func realPath(path string) string {
	path, _ = filepath.Abs(path) // Without a working folder, nothing relative could be read.
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}

func (r Reader) addFile(set *Set, path string, found bool) error {
	if !set.isNew(path) {
		return nil
	}
	if text, isEdited := r.Edited[path]; isEdited {
		return r.add(set, path, bytes.NewReader(text), found)
	}
	file, err := Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // It was only read.
	return r.add(set, path, file, found)
}

// Open is os.Open, but gives up on a named pipe that nothing writes to.
func Open(path string) (*os.File, error) {
	const patience = 3 * time.Second
	if info, err := os.Stat(path); err != nil || info.Mode()&fs.ModeNamedPipe == 0 {
		return os.Open(path)
	}
	var file *os.File
	opened := make(chan error, 1)
	go func() {
		var err error
		file, err = os.Open(path)
		opened <- err
	}()
	select {
	case err := <-opened:
		return file, err
	case <-time.After(patience):
		return nil, fmt.Errorf("%s is a pipe that nothing has opened for writing in %s", path, patience)
	}
}

func (r Reader) add(set *Set, name string, content io.Reader, found bool) error {
	data, err := io.ReadAll(io.LimitReader(content, profiles.MaxFileSize+1))
	if err != nil {
		return fmt.Errorf("reading %s: %w", name, err)
	}
	r.addRead(set, name, profiles.ReadFile(name, data, profiles.FileOptions{MayBeUnrelated: found, Secret: r.Secret}))
	return nil
}

func (r Reader) addRead(set *Set, name string, file profiles.File) {
	set.Manifests, set.Faults = append(set.Manifests, file.Manifests...), append(set.Faults, file.Faults...)
	if r.OnlyManifests {
		return
	}
	// Two overlays may build the same profiles from one base.
	file.Sources = slices.DeleteFunc(file.Sources, func(source *profiles.Source) bool {
		return len(source.Entries) > 0 && !slices.ContainsFunc(source.Entries, func(entry *profiles.Entry) bool {
			earlier := set.defined[entry.Name]
			return earlier == nil || earlier.Position != entry.Position || set.definedIn[entry.Name] == name
		})
	})
	set.Faults = append(set.Faults, hashWarnings(file)...)
	for _, source := range file.Sources {
		set.addSource(name, source)
	}
}

func (s *Set) addSource(file string, source *profiles.Source) {
	s.Count += len(source.Entries)
	for _, entry := range source.Entries {
		switch earlier := s.defined[entry.Name]; {
		case entry.Guessed || entry.Name == "":
		case earlier == nil:
			s.defined[entry.Name], s.definedIn[entry.Name] = entry, file
		default:
			s.Faults = append(s.Faults, profiles.Fault{Position: entry.Position, Profile: entry.Name, Field: "name",
				Message: "is already defined at " + earlier.Position.String() + "; keep one, or rename it"})
		}
	}
	if s.Profiles.Source(source.SourceID) != nil {
		s.Faults = append(
			append(s.Faults, source.AllFaults()...),
			profiles.Fault{
				Position: profiles.Position{File: file},
				Message:  source.String() + " is given twice, and applying one would replace the other; rename one, or if they are for different clusters, check each by itself",
			},
		)
		return
	}
	// Files have no age, so the first one read stands for the oldest.
	s.sources++
	source.Created = time.Unix(int64(s.sources), 0)
	s.Profiles.Put(source)
}
