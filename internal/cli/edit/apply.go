// Package edit writes advice into the files that hold profiles, and changes no other byte of them.
package edit

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/podtailor/podtailor/internal/cli/files"
	"github.com/podtailor/podtailor/internal/usage/advice"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// Change is a set of edits that has been tried, and is known to change nothing else.
type Change struct {
	Edits []advice.Edit
	// ByHand holds the wishes that no edit could grant safely.
	ByHand []Ungranted
	// texts holds the edited files, by their paths.
	texts map[string][]byte
}

// Ungranted is a wish, and why it is left to the user.
type Ungranted struct {
	advice.Wish
	Why error
}

// Reread reads the profiles again, with these files in place of those on disk.
type Reread func(texts map[string][]byte) (*files.Set, error)

// Try works out, in memory, the edits that grant as many of the wishes as can be granted safely. The profiles must have
// no errors.
func Try(set *files.Set, wishes []advice.Wish, reread Reread) *Change {
	change, err := try(set, wishes, reread)
	if err == nil {
		return change
	}
	var granted []advice.Wish
	var byHand []Ungranted
	change = &Change{}
	// They cannot all be granted, so add them a few at a time, and keep those that work.
	for len(wishes) > 0 {
		count := countInseparable(wishes)
		more := slices.Concat(granted, wishes[:count])
		if larger, err := try(set, more, reread); err == nil {
			granted, change = more, larger
		} else {
			for _, wish := range wishes[:count] {
				byHand = append(byHand, Ungranted{wish, err})
			}
		}
		wishes = wishes[count:]
	}
	change.ByHand = byHand
	return change
}

// countInseparable returns how many of the first wishes must be granted together. One role's wishes for memory must,
// since its request may need its new limit.
func countInseparable(wishes []advice.Wish) int {
	first := wishes[0]
	belongs := func(wish advice.Wish) bool {
		return wish.Profile == first.Profile && wish.Role == first.Role && wish.Field != advice.CPURequest
	}
	count := 1
	for count < len(wishes) && belongs(wishes[count]) {
		count++
	}
	return count
}

// try grants all of the wishes, or fails. It reads the edited text again to check that nothing else has changed.
func try(set *files.Set, wishes []advice.Wish, reread Reread) (*Change, error) {
	p := advice.PlanFor(set.Profiles, wishes)
	change := &Change{Edits: p.Edits, texts: map[string][]byte{}}
	if len(p.Edits) == 0 {
		return change, nil
	}
	slices.SortStableFunc(change.Edits, func(a, b advice.Edit) int {
		return cmp.Or(
			cmp.Compare(a.At.File, b.At.File),
			cmp.Compare(a.At.Line, b.At.Line),
			cmp.Compare(a.At.Column, b.At.Column),
		)
	})
	// Edits are made from the end, so that none moves the place of one that is still to come.
	for _, edit := range slices.Backward(change.Edits) {
		if err := change.apply(edit); err != nil {
			return nil, fmt.Errorf("%s: %w", edit.At, err)
		}
	}
	edited, err := reread(change.texts)
	if err != nil {
		return nil, err
	}
	for _, fault := range edited.Faults {
		isSame := func(old profiles.Fault) bool {
			return old.Profile == fault.Profile && old.Field == fault.Field && old.Warning == fault.Warning
		}
		if !slices.ContainsFunc(set.Faults, isSame) {
			return nil, errors.New("lint would then say: " + fault.Text())
		}
	}
	return change, p.Verify(edited.Profiles)
}

// apply makes one edit to the copy of its file in memory, and reads that file if this is its first.
func (c *Change) apply(edit advice.Edit) (err error) {
	text, isRead := c.texts[edit.At.File]
	if !isRead {
		if info, err := os.Stat(edit.At.File); err != nil || !info.Mode().IsRegular() {
			return errors.New("the profile is not in a file of its own text")
		}
		text, err = os.ReadFile(edit.At.File)
		if err != nil {
			return err
		}
	}
	if edit.IsNew {
		c.texts[edit.At.File], err = setInProfile(text, edit.At, strings.Split(edit.Path, "."), edit.New)
	} else {
		c.texts[edit.At.File], err = replaceQuantity(text, edit.At, edit.New)
	}
	return err
}

// Write replaces each file in one step, and only once all of them are ready.
func (c *Change) Write() (written []string, err error) {
	staged := map[string]string{}
	defer func() {
		for _, temporary := range staged {
			_ = os.Remove(temporary) // One that was renamed is no longer there.
		}
	}()
	for path, text := range c.texts {
		target, err := filepath.EvalSymlinks(path)
		if err == nil {
			staged[target], err = stage(target, text)
		}
		written = append(written, path)
		if err != nil {
			return nil, fmt.Errorf("writing %s: %w", path, err)
		}
	}
	for target, temporary := range staged {
		err = errors.Join(err, os.Rename(temporary, target))
	}
	slices.Sort(written)
	return written, err
}

// stage writes the text to a temporary file beside the target, with the same permissions, and returns its path.
func stage(target string, text []byte) (string, error) {
	info, err := os.Stat(target)
	if err != nil {
		return "", err
	}
	file, err := os.CreateTemp(filepath.Dir(target), ".podtailor-*")
	if err != nil {
		return "", err
	}
	_, err = file.Write(text)
	chmodErr := file.Chmod(info.Mode().Perm())
	closeErr := file.Close()
	return file.Name(), errors.Join(err, chmodErr, closeErr)
}
