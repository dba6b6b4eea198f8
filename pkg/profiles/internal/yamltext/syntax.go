package yamltext

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"
)

// QuoteTemplate is the message for a reference to a secret that lacks its quotes.
const QuoteTemplate = `an unquoted {{secret:NAME}} is a YAML mapping; put it in quotes: "{{secret:NAME}}"`

var (
	unquotedTemplate = regexp.MustCompile(`:\s+\{\{\s*secret`)
	pastedSpace      = regexp.MustCompile(`(?m)(^[ -]*|:)\x{a0}`)
)

// syntaxFault turns an error of the YAML library into a fault, with a remedy for the common mistakes. Only the
// scanner's and parser's own messages are passed on: they are fixed phrases, while others can quote the input.
func (t *Text) syntaxFault(err error) *Fault {
	if errors.Is(err, errLongBrackets) {
		t.budget.IsOverrun = true
		return &Fault{Position: t.Locate(0, 0), Message: fmt.Sprintf(
			"passes the limit of %d punctuation marks from an opening bracket to the next list or map outside it; write that list or map without brackets",
			t.budget.mostInBrackets(),
		)}
	}
	var cause *yaml.LoadError
	if !errors.As(err, &cause) {
		return &Fault{Position: t.Locate(0, 0), Message: "is not valid YAML"}
	}
	fault := &Fault{Position: t.Locate(cause.Mark.Line, cause.Mark.Column), Message: "is not valid YAML"}
	line := t.Line(cause.Mark.Line)
	indent := line[:len(line)-len(strings.TrimLeft(line, " \t"))]
	switch {
	case cause.Stage == yaml.ReaderStage:
		before := t.Data[:min(cause.Mark.Index, len(t.Data))]
		fault.Position = t.Locate(1+bytes.Count(before, []byte("\n")), len(before)-bytes.LastIndexByte(before, '\n'))
		fault.Message = "holds a byte that is not UTF-8 text; save the file as UTF-8"
	case strings.Contains(cause.Message, "depth"):
		t.budget.IsOverrun = true
		fault.Message = fmt.Sprintf("nests deeper than the limit of %d levels", maxDepth)
	case strings.Contains(indent, "\t") && !strings.HasPrefix(strings.TrimSpace(string(t.Data)), "{"):
		fault.Position = t.Locate(cause.Mark.Line, 1+strings.Index(indent, "\t"))
		fault.Message = "a tab cannot indent YAML; use spaces"
	case strings.HasPrefix(line, "```"):
		fault.Message = "this is a Markdown fence, not YAML; remove the line"
	case pastedSpace.MatchString(t.Line(cause.Mark.Line-1) + "\n" + line):
		fault.Message = "this line or the one above has a no-break space, as pasted from a web page; retype it as a plain space"
	case unquotedTemplate.MatchString(line):
		fault.Message = QuoteTemplate
	case strings.Contains(cause.Message, "unknown anchor"):
		fault.Message = "an alias names no anchor; define the anchor first, or quote a value that starts with *"
	case cause.Stage == yaml.ScannerStage || cause.Stage == yaml.ParserStage:
		fault.Message += ": " + cause.Message
		if start := t.Locate(cause.ContextMark.Line, 1); cause.ContextMark.Line > 0 && start.Line != fault.Line {
			fault.Message += fmt.Sprintf(" (%s from line %d)", cause.ContextMsg, start.Line)
		}
	}
	return fault
}
