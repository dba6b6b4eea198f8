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
	shells     = []string{"sh", "bash", "ash", "dash", "zsh"}
	shellFlagC = regexp.MustCompile(`^-[a-z]*c[a-z]*$`)
	variable   = regexp.MustCompile(`\$(?:\((\w+)\)|\{(\w+)\}|(\w+))`)
	assignment = regexp.MustCompile(`(?:^|[\s;&|])(\w+)=`)
	// notAWord matches a line's continuation, a redirection and a comment.
	notAWord     = regexp.MustCompile(`\\\n|(\s\d)?[<>]+&?\s*[^\s;&|]+|` + comment.String())
	commandBreak = regexp.MustCompile(`[;&|\n]+`)
	// leadIn matches the words that may stand before a program in a script.
	leadIn = regexp.MustCompile(
		`^(exec|sudo|nohup|env|(\S*/)?(dind|tini|dumb-init|busybox)|--|do|then|else|[({]|\w+=.*)$`,
	)
)

// These bound the work of reading a command.
const (
	mostWords      = 1000
	mostExpansions = 100
	// longestValue bounds a variable that is expanded. A longer value is unlikely to be a path or an option.
	longestValue  = 1024
	longestScript = 64 << 10
)

// commandsOf returns what the container is told to run: one command, or each of those in a script given to sh -c.
// It is empty if the image decides. This is no shell parser, and reads only what people usually write.
func commandsOf(c *corev1.Container) []command {
	return commandsIn(c, slices.Concat(c.Command, c.Args))
}

// hookCommandsOf returns what the container's postStart hook runs.
func hookCommandsOf(c *corev1.Container) []command {
	if c.Lifecycle == nil || c.Lifecycle.PostStart == nil || c.Lifecycle.PostStart.Exec == nil {
		return nil
	}
	return commandsIn(c, slices.Clone(c.Lifecycle.PostStart.Exec.Command))
}

func commandsIn(c *corev1.Container, words []string) (commands []command) {
	// Wrappers such as Argo's executor put the real command after --.
	if at := slices.Index(words, "--"); at > 0 && !slices.Contains(shells, path.Base(words[0])) {
		words = words[at+1:]
	}
	words = words[:min(len(words), mostWords)]
	expansions := 0
	for i := range words {
		words[i] = expand(c, words[i], &expansions)
	}
	words = withoutLeadIn(words)
	if len(words) == 0 {
		return nil
	}
	flagC := slices.IndexFunc(words, shellFlagC.MatchString)
	rest := words[flagC+1:]
	isScript := func(word string) bool { return !strings.HasPrefix(word, "-") && word != "pipefail" }
	script := slices.IndexFunc(rest, isScript)
	runsScript := slices.Contains(shells, path.Base(words[0])) && flagC >= 0 && script >= 0
	if !runsScript || len(rest[script]) > longestScript {
		return []command{words}
	}
	for _, line := range commandBreak.Split(notAWord.ReplaceAllString(rest[script], " "), -1) {
		if fields := withoutLeadIn(strings.Fields(line)); len(fields) > 0 {
			commands = append(commands, fields)
		}
	}
	return commands
}

func withoutLeadIn(words []string) []string {
	for len(words) > 0 && leadIn.MatchString(words[0]) {
		words = words[1:]
	}
	return words
}

// expand replaces the variables whose values the pod shows, and leaves the others as they are.
func expand(c *corev1.Container, word string, expansions *int) string {
	if !strings.Contains(word, "$") || len(word) > longestScript {
		return word
	}
	// Kubernetes expands $(NAME) before the script can give the name another value.
	reassigned := map[string]bool{}
	for _, match := range assignment.FindAllStringSubmatch(word, -1) {
		reassigned[match[1]] = true
	}
	return variable.ReplaceAllStringFunc(word, func(reference string) string {
		*expansions++
		if *expansions > mostExpansions {
			return reference
		}
		name := strings.Trim(reference, "$(){}")
		value := envValue(c, name)
		isCurrent := !reassigned[name] || strings.HasPrefix(reference, "$(")
		if len(value) <= longestValue && isCurrent {
			return cmp.Or(value, reference)
		}
		return reference
	})
}
