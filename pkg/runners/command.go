package runners

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// command is one program with its arguments. It is never empty.
type command []string

func (c command) program() string { return path.Base(c[0]) }

var (
	shells       = []string{"sh", "bash", "ash", "dash", "zsh"}
	shellFlagC   = regexp.MustCompile(`^-[a-z]*c[a-z]*$`)
	variable     = regexp.MustCompile(`\$(?:\((\w+)\)|\{(\w+)\}|(\w+))`)
	notAWord     = regexp.MustCompile(`\\\n|\d*>&\d|(?m:^\s*#.*)`)
	commandBreak = regexp.MustCompile(`[;&|\n]+`)
	// leadIn matches the words that may stand before a program in a script.
	leadIn = regexp.MustCompile(`^(exec|sudo|nohup|env|dind|do|then|else|[({]|\w+=.*)$`)
)

// commandsOf returns what the container is told to run: one command, or each of those in a script given to sh -c.
// It is empty if the image decides. This is no shell parser, and reads only what people usually write.
func commandsOf(c *corev1.Container) []command {
	words := slices.Concat(c.Command, c.Args)
	// Wrappers such as Argo's executor and tini put the real command after --.
	if at := slices.Index(words, "--"); at > 0 && !slices.Contains(shells, path.Base(words[0])) {
		words = words[at+1:]
	}
	if len(words) == 0 {
		return nil
	}
	for i := range words {
		words[i] = expand(c, words[i])
	}
	script := slices.IndexFunc(words, shellFlagC.MatchString) + 1
	if !slices.Contains(shells, path.Base(words[0])) || script == 0 || script == len(words) {
		return []command{words}
	}
	var commands []command
	for _, line := range commandBreak.Split(notAWord.ReplaceAllString(words[script], " "), -1) {
		fields := strings.Fields(line)
		if start := slices.IndexFunc(fields, func(word string) bool { return !leadIn.MatchString(word) }); start >= 0 {
			commands = append(commands, fields[start:])
		}
	}
	return commands
}

// expand replaces the variables whose values the pod shows, and leaves the others as they are.
func expand(c *corev1.Container, word string) string {
	if !strings.Contains(word, "$") {
		return word
	}
	return variable.ReplaceAllStringFunc(word, func(reference string) string {
		// A long value is no path or option, and many references to one would make a huge text.
		const longest = 1024
		if value := envValue(c, strings.Trim(reference, "$(){}")); len(value) <= longest {
			return cmp.Or(value, reference)
		}
		return reference
	})
}
