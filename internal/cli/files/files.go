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

// Set holds the profiles, manifests and faults that were read from a command's paths.
type Set struct {
	Profiles  *profiles.Catalogue
	Manifests []profiles.Manifest
	// Faults are those of every file and profile.
	Faults profiles.Faults
	// Count is the number of profiles read, valid or not.
	Count int

	// read holds the real path of each file and folder that has been read.
	read map[string]bool
	// listed holds the files that are yet to be read.
	listed     []listed
	kustomized []kustomized
	outputs    []output
	// defined holds the first entry of each name, and definedIn the file or kustomization that gave it.
	defined   map[string]*profiles.Entry
	definedIn map[string]string
	// sources counts the sources so far, which gives each its age.
	sources int
}

// listed is a file to read, or "-".
type listed struct {
	path string
	// isFound is set for one that was only found in a folder, and so may be unrelated to profiles.
	isFound bool
}

func newSet() *Set {
	return &Set{
		Profiles:  &profiles.Catalogue{},
		read:      map[string]bool{},
		defined:   map[string]*profiles.Entry{},
		definedIn: map[string]string{},
	}
}

// Reader holds the options for reading paths into a Set.
type Reader struct {
	Stdin io.Reader
	// Secret reads bare profiles as they would be read from a Secret.
	Secret bool
	// OnlyManifests is for paths that are read for their pods, where profiles do not count.
	OnlyManifests bool
	// Edited holds text to read in place of some files, by the names that faults give them.
	Edited map[string][]byte
	// YoungerThan makes the sources younger than those of another set, as the objects of a change are.
	YoungerThan *Set

	ignoresKustomizations bool
}

// Read reads files, folders and "-". Its error is for a path that cannot be read at all.
func (r Reader) Read(paths ...string) (*Set, error) {
	set := newSet()
	if r.YoungerThan != nil {
		set.sources = r.YoungerThan.sources
	}
	for _, path := range paths {
		var err error
		switch info, statErr := os.Stat(path); {
		case path != "-" && statErr == nil && info.IsDir():
			err = r.addFolder(set, path, true)
		case statErr == nil && isKustomization(path):
			err = r.addFolder(set, filepath.Dir(path), true)
		default:
			set.listed = append(set.listed, listed{path: path})
		}
		if err != nil {
			return nil, err
		}
	}
	// The builds come first, since a file that one of them reads counts only as that build gives it.
	builds := r.buildAll(set.kustomized)
	if err := r.addListed(set, builds.readers); err != nil {
		return nil, err
	}
	if err := r.addBuilt(set, builds); err != nil {
		return nil, err
	}
	for _, source := range set.Profiles.Sources() {
		set.Faults = append(set.Faults, set.Profiles.Resolved(source).AllFaults()...)
	}
	set.Faults.Sort()
	return set, nil
}

// addFolder lists the files in and below a folder, or notes it for building if it has a kustomization. It follows
// links, and skips hidden files and folders such as .git. isNamed is true for a folder that the user gave.
func (r Reader) addFolder(set *Set, folder string, isNamed bool) error {
	isNew := set.markRead(folder)
	if !isNew {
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
				set.Faults = append(set.Faults, fileWarning(path, "skipped: it is a link that leads nowhere"))
			}
		case statErr == nil && !info.Mode().IsRegular():
			err = fmt.Errorf("%s is a pipe, socket or device, not a file; remove it, or give it by name", path)
		default:
			set.listed = append(set.listed, listed{path: path, isFound: true})
		}
	}
	return err
}

func fileWarning(file, message string) profiles.Fault {
	return profiles.Fault{Position: profiles.Position{File: file}, Warning: true, Message: message}
}

// markRead notes that a file or folder has been read, and reports whether this is the first time, by whichever link.
func (s *Set) markRead(path string) (isNew bool) {
	path = realPath(path)
	isNew = !s.read[path]
	s.read[path] = true
	return isNew
}

// realPath makes a path absolute and resolves its links, as far as it can.
func realPath(path string) string {
	path, _ = filepath.Abs(path) // Without a working folder, nothing relative could be read.
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}

// addListed reads the listed files, apart from those that were only found, and that some build has read.
func (r Reader) addListed(set *Set, builds map[string]int) (err error) {
	for _, file := range set.listed {
		switch {
		case file.path == "-":
			err = r.add(set, "<stdin>", r.Stdin, false)
		case !file.isFound || builds[realPath(file.path)] == 0:
			err = r.addFile(set, file.path, file.isFound)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// addFile reads one file. found is true for one that was only found in a folder, and so may be unrelated to profiles.
func (r Reader) addFile(set *Set, path string, found bool) error {
	isNew := set.markRead(path)
	if !isNew {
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

// addRead adds the contents of a parsed file to the set. name is the file or kustomization that it came from.
func (r Reader) addRead(set *Set, name string, file profiles.File) {
	set.Manifests = append(set.Manifests, file.Manifests...)
	set.Faults = append(set.Faults, file.Faults...)
	if r.OnlyManifests {
		return
	}
	isRepeat := func(source *profiles.Source) bool { return set.isRepeat(name, source) }
	file.Sources = slices.DeleteFunc(file.Sources, isRepeat)
	set.Faults = append(set.Faults, hashWarnings(file)...)
	for _, source := range file.Sources {
		set.addSource(name, source)
	}
}

// isRepeat reports whether the set already has all of the source's profiles, from the same lines but by way of another
// file. That happens when two overlays build on one base.
func (s *Set) isRepeat(file string, source *profiles.Source) bool {
	for _, entry := range source.Entries {
		earlier := s.defined[entry.Name]
		if earlier == nil || earlier.Position != entry.Position || s.definedIn[entry.Name] == file {
			return false
		}
	}
	return len(source.Entries) > 0
}

// addSource puts a source in the catalogue, and reports a profile or a source that is given twice.
func (s *Set) addSource(file string, source *profiles.Source) {
	s.Count += len(source.Entries)
	for _, entry := range source.Entries {
		switch earlier := s.defined[entry.Name]; {
		case entry.Guessed || entry.Name == "":
		case earlier == nil:
			s.defined[entry.Name] = entry
			s.definedIn[entry.Name] = file
		default:
			s.Faults = append(s.Faults, profiles.Fault{
				Position: entry.Position,
				Profile:  entry.Name,
				Field:    "name",
				Message:  "is already defined at " + earlier.Position.String() + "; keep one, or rename it",
			})
		}
	}
	if s.Profiles.Source(source.SourceID) != nil {
		message := source.String() +
			" is given twice, and applying one would replace the other; rename one, or if they are for different clusters, check each by itself"
		s.Faults = append(s.Faults, source.AllFaults()...)
		s.Faults = append(s.Faults, profiles.Fault{Position: profiles.Position{File: file}, Message: message})
		return
	}
	// Files have no age, so the first one read stands for the oldest.
	s.sources++
	source.Created = time.Unix(int64(s.sources), 0)
	s.Profiles.Put(source)
}
