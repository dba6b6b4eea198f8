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

// addFolder skips hidden files and folders, such as .git and .github.
func (r Reader) addFolder(set *Set, root string) error {
	return fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		hidden := name != "." && strings.HasPrefix(filepath.Base(name), ".")
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", root, err)
		case entry.IsDir() && hidden:
			return fs.SkipDir
		case entry.IsDir() || hidden || !profiles.HasProfileExtension(strings.ToLower(name)):
			return nil
		}
		return r.addFile(set, filepath.Join(root, name), true)
	})
}

func (r Reader) addFile(set *Set, path string, found bool) error {
	if set.read[filepath.Clean(path)] {
		return nil
	}
	set.read[filepath.Clean(path)] = true
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // It was only read.
	return r.add(set, path, file, found)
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
