// Package files reads profiles and manifests from the paths that a command is given.
package files

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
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

	read    map[string]bool
	sources int
}

// Reader reads paths.
type Reader struct {
	Stdin io.Reader
	// Secret reads bare profiles as they would be read from a Secret.
	Secret bool
	// OnlyManifests is for paths that are read for their pods, where profiles do not count.
	OnlyManifests bool
}

// Read reads files, folders and "-". Its error is for a path that cannot be read at all.
func (r Reader) Read(paths ...string) (*Set, error) {
	set := &Set{Profiles: &profiles.Catalogue{}, read: map[string]bool{}}
	for _, path := range paths {
		var err error
		if info, statErr := os.Stat(path); path == "-" {
			err = r.add(set, "<stdin>", r.Stdin, false)
		} else if statErr == nil && info.IsDir() {
			err = r.addFolder(set, path)
		} else {
			err = r.addFile(set, path, false)
		}
		if err != nil {
			return nil, err
		}
	}
	set.Faults.Sort()
	return set, nil
}

// addFolder skips hidden files and folders, such as .git and .github. It follows links.
func (r Reader) addFolder(set *Set, folder string) error {
	if !set.isNew(folder) {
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
			err = r.addFolder(set, path)
		case !profiles.HasProfileExtension(strings.ToLower(path)):
			if statErr != nil {
				set.Faults = append(set.Faults, profiles.Fault{Position: profiles.Position{File: path}, Warning: true, Message: "skipped: it is a link that leads nowhere"})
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
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	path, _ = filepath.Abs(path) // Without a working folder, nothing relative could be read.
	isNew := !s.read[path]
	s.read[path] = true
	return isNew
}

func (r Reader) addFile(set *Set, path string, found bool) error {
	if !set.isNew(path) {
		return nil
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
	file := profiles.ReadFile(name, data, profiles.FileOptions{MayBeUnrelated: found, Secret: r.Secret})
	set.Manifests, set.Faults = append(set.Manifests, file.Manifests...), append(set.Faults, file.Faults...)
	if r.OnlyManifests {
		return nil
	}
	for _, source := range file.Sources {
		set.addSource(name, source)
	}
	return nil
}

func (s *Set) addSource(file string, source *profiles.Source) {
	s.Faults = append(s.Faults, source.AllFaults()...)
	s.Count += len(source.Entries)
	for _, entry := range source.Entries {
		if earlier := s.Profiles.Lookup(entry.Name); earlier != nil && !earlier.Guessed && !entry.Guessed {
			s.Faults = append(s.Faults, profiles.Fault{Position: entry.Position, Profile: entry.Name, Field: "name",
				Message: "is already defined at " + earlier.Position.String() + "; keep one, or rename it"})
		}
	}
	if s.Profiles.Source(source.SourceID) != nil {
		s.Faults = append(s.Faults, profiles.Fault{Position: profiles.Position{File: file},
			Message: source.String() + " is given twice, and applying one would replace the other; rename one"})
		return
	}
	// Files have no age, so the first one read stands for the oldest.
	s.sources++
	source.Created = time.Unix(int64(s.sources), 0)
	s.Profiles.Put(source)
}
