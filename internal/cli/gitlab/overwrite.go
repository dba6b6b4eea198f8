package gitlab

import (
	"regexp/syntax"
	"strings"
)

// valueCharacters are those of a label's value, and of a taint's effect.
const valueCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_."

// mayOverwrite reports whether an *_overwrite_allowed pattern lets a job send the prefix, such
// as "pool=", with any value at all. As in the runner, the pattern may match anywhere in that text.
// Trying some values could miss one, so this runs the pattern's automaton on all values at once.
func mayOverwrite(pattern, prefix string) bool {
	if pattern == "" {
		return false
	}
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return true
	}
	program, err := syntax.Compile(parsed.Simplify())
	if err != nil {
		return true
	}

	// A state is an instruction, and how much of the prefix has been read. Past the prefix, the value may go on or end.
	type state struct {
		at   uint32
		read int
	}
	seen := map[state]bool{}
	var matches func(state) bool
	matches = func(s state) bool {
		if seen[s] {
			return false
		}
		seen[s] = true
		switch step := &program.Inst[s.at]; step.Op {
		case syntax.InstMatch:
			return true
		case syntax.InstFail:
			return false
		case syntax.InstAlt, syntax.InstAltMatch:
			return matches(state{step.Out, s.read}) || matches(state{step.Arg, s.read})
		case syntax.InstCapture, syntax.InstNop:
			return matches(state{step.Out, s.read})
		case syntax.InstEmptyWidth:
			needs := syntax.EmptyOp(step.Arg)
			misplaced := needs&(syntax.EmptyBeginText|syntax.EmptyBeginLine) != 0 && s.read > 0 ||
				needs&(syntax.EmptyEndText|syntax.EmptyEndLine) != 0 && s.read < len(prefix)
			return !misplaced && matches(state{step.Out, s.read})
		default:
			next := valueCharacters
			if s.read < len(prefix) {
				next = prefix[s.read : s.read+1]
			}
			return strings.ContainsFunc(next, step.MatchRune) && matches(state{step.Out, min(s.read+1, len(prefix))})
		}
	}
	for start := range len(prefix) + 1 {
		if matches(state{uint32(program.Start), start}) {
			return true
		}
	}
	return false
}
