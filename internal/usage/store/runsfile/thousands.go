package runsfile

import (
	"fmt"
	"strings"
)

// thousands watches a column of seconds for numbers such as 1.200, which may mean 1.2 or 1200.
type thousands struct {
	column string
	// first is the first such cell, and line is where it stands.
	first string
	line  int
	// hasWhole is set once the column has had a whole number, and hasDecimal one that can only be a decimal.
	hasWhole, hasDecimal bool
}

func (t *thousands) see(text string, line int, separator rune) {
	mark := strings.IndexAny(text, ".,")
	mayBeGrouped := mark >= 1 && mark <= 3 && len(text)-mark == 4 && text[0] != '0'
	// That is how we write CPU time ourselves.
	isOurs := t.column == "cpu_seconds" && separator == ',' && strings.Contains(text, ".") &&
		!strings.HasSuffix(text, "0")
	switch {
	case text == "":
	case mark < 0:
		t.hasWhole = true
	case !mayBeGrouped || isOurs:
		t.hasDecimal = true
	case t.first == "":
		t.first, t.line = text, line
	}
}

// doubt says why the column may have been misread, or returns "". isGrave is false if nothing speaks for thousands.
func (t *thousands) doubt(separator rune) (doubt string, isGrave bool) {
	if t.first == "" || t.hasDecimal {
		return "", false
	}
	whole := strings.NewReplacer(".", "", ",", "").Replace(t.first)
	doubt = fmt.Sprintf(
		"%s: %q may mean %s; write it so if it does, and otherwise give it a fourth decimal",
		t.column,
		t.first,
		whole,
	)
	return doubt, t.hasWhole || separator != ',' || strings.Contains(t.first, ",")
}
