package runsfile

import (
	"fmt"
	"slices"
	"strings"
)

// thousands watches a column of seconds for numbers such as 1.200, which may mean 1.2 or 1200.
type thousands struct {
	column string
	// unclear holds the first such cell with each mark. decimalMarks has the marks that can only have been decimal.
	unclear      []unclearCell
	decimalMarks string
	hasWhole     bool
}

type unclearCell struct {
	text, mark string
	line       int
}

func (t *thousands) see(text string, line int, separator rune) {
	at := strings.IndexAny(text, ".,")
	if at < 0 {
		t.hasWhole = t.hasWhole || text != ""
		return
	}
	mark := text[at : at+1]
	mayBeGrouped := at >= 1 && at <= 3 && len(text)-at == 4 && text[0] != '0'
	// That is how we write CPU time ourselves.
	isOurs := t.column == "cpu_seconds" && separator == ',' && mark == "." && !strings.HasSuffix(text, "0")
	switch {
	case strings.Contains(t.decimalMarks, mark):
	case !mayBeGrouped || isOurs:
		t.decimalMarks += mark
	case !slices.ContainsFunc(t.unclear, func(cell unclearCell) bool { return cell.mark == mark }):
		t.unclear = append(t.unclear, unclearCell{text, mark, line})
	}
}

// doubt says why and where the column may have been misread, or returns "". isGrave is false if nothing speaks for
// thousands.
func (t *thousands) doubt(separator rune) (doubt string, line int, isGrave bool) {
	for _, cell := range t.unclear {
		if strings.Contains(t.decimalMarks, cell.mark) {
			continue
		}
		const format = "%s: %q may mean %s; write it so if it does, and otherwise give it a fourth decimal"
		doubt = fmt.Sprintf(format, t.column, cell.text, strings.Replace(cell.text, cell.mark, "", 1))
		return doubt, cell.line, t.hasWhole || t.decimalMarks != "" || separator != ',' || cell.mark == ","
	}
	return "", 0, false
}
