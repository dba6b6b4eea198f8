package runsfile

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// header is the row that names a file's columns.
type header struct {
	separator rune
	// line is its number, and offset where it begins in the text.
	line, offset int
	// names holds each of the file's columns by our name for it, or else by its own. columns has nil for the latter.
	names   []string
	columns []*column
	// known counts the names that are ours.
	known int
}

// findHeader finds the first row of the text's beginning that has the required names, under any of the separators.
func findHeader(beginning []byte) (best header, err error) {
	number, offset := 0, 0
	for text := range bytes.Lines(beginning) {
		number++
		for _, separator := range ",;\t" {
			candidate := headerOf(text, separator)
			candidate.line, candidate.offset = number, offset
			if len(candidate.missing()) == 0 {
				return candidate, candidate.checkUnits(text)
			}
			if candidate.known > best.known {
				best = candidate
			}
		}
		offset += len(text)
	}
	if best.known < 2 {
		return header{line: 1}, errors.New("found no header; it needs the columns " + strings.Join(required, ","))
	}
	return best, errors.New("the header lacks " + strings.Join(best.missing(), ", "))
}

func cellsIn(text []byte, separator rune) []string {
	table := csv.NewReader(bytes.NewReader(text))
	table.Comma = separator
	table.LazyQuotes = true
	cells, _ := table.Read() // A line that does not parse is not the header.
	return cells
}

var (
	// withUnit matches a name, and what may follow it in brackets.
	withUnit   = regexp.MustCompile(`^(.*?)\s*(?:[(\[](.*)[)\]])?$`)
	notALetter = regexp.MustCompile(`[^\pL\pN]`)
)

// splitName returns a header's cell in lower case, as its name without punctuation and its unit.
func splitName(cell string) (letters, unit string) {
	parts := withUnit.FindStringSubmatch(strings.ToLower(strings.Join(strings.Fields(cell), " ")))
	return notALetter.ReplaceAllString(parts[1], ""), strings.TrimSpace(parts[2])
}

var columnByLetters = func() map[string]*column {
	found := map[string]*column{}
	for i := range columns {
		found[strings.ReplaceAll(columns[i].name, "_", "")] = &columns[i]
	}
	return found
}()

func headerOf(text []byte, separator rune) header {
	h := header{separator: separator}
	for _, cell := range cellsIn(text, separator) {
		name := strings.ToLower(strings.TrimSpace(cell))
		letters, _ := splitName(cell)
		found := columnByLetters[letters]
		if found != nil {
			name = found.name
			h.known++
		}
		h.names = append(h.names, name)
		h.columns = append(h.columns, found)
	}
	return h
}

func (h *header) has(name string) bool { return slices.Contains(h.names, name) }

func (h *header) missing() []string { return slices.DeleteFunc(slices.Clone(required), h.has) }

// checkUnits refuses a column that is there twice, or that is said to be in another unit than ours.
func (h *header) checkUnits(text []byte) error {
	for i, cell := range cellsIn(text, h.separator) {
		found := h.columns[i]
		switch _, unit := splitName(cell); {
		case found == nil:
		case slices.Index(h.names, found.name) < i:
			return fmt.Errorf("the column %s is there twice; keep one", found.name)
		case unit != "" && found.unit != nil && !slices.Contains(found.unit, unit):
			return fmt.Errorf("the column %.60q must be in %s; convert it", cell, found.unit[len(found.unit)-1])
		}
	}
	return nil
}

// doubts names each column that is not read, though its name is close to one of ours that the file lacks.
func (h *header) doubts() (doubts []string) {
	for i, name := range h.names {
		letters, _ := splitName(name)
		if h.columns[i] != nil || len(letters) < 3 {
			continue
		}
		isNear := func(c column) bool {
			ours := strings.ReplaceAll(c.name, "_", "")
			isTypo := levenshtein.ComputeDistance(letters[:min(len(letters), 20)], ours) <= min(2, len(ours)/5)
			// A short first word, such as mem, begins too many names to mean anything.
			word, _, hasMore := strings.Cut(c.name, "_")
			beginsAlike := hasMore && len(word) > 3 && strings.HasPrefix(letters, word)
			isLonger := len(ours) > 6 && strings.HasPrefix(letters, ours)
			return !h.has(c.name) && (isTypo || beginsAlike || isLonger || strings.HasPrefix(ours, letters))
		}
		if near := slices.IndexFunc(columns, isNear); near >= 0 {
			doubts = append(
				doubts,
				fmt.Sprintf("the column %.40q is not read; did you mean %s?", name, columns[near].name),
			)
		}
	}
	return doubts
}
