package review

import (
	"strings"
	"unicode/utf8"

	json "github.com/goccy/go-json/v2"
	corev1 "k8s.io/api/core/v1"
)

// spareVariables lets the env rule prepend a typical profile's variables without a copy.
const spareVariables = 8

// envList holds a container's variables, without their valueFrom. A job has
// hundreds, and cutting them from one string halves what a review allocates.
type envList []corev1.EnvVar

// UnmarshalJSON is given valid JSON. Entries in the API server's plain form are
// cut out of it, and any other goes to the library.
func (l *envList) UnmarshalJSON(data []byte) error {
	text, isList := strings.CutPrefix(string(data), "[")
	if !isList || !utf8.Valid(data) {
		return l.decode(data)
	}
	const shortestEntry = len(`{"name":"A"},`)
	list := make(envList, 0, min(strings.Count(text, "{"), len(text)/shortestEntry)+spareVariables)
	for text != "]" {
		variable, rest, plain := cutPlainVariable(text)
		if !plain {
			entry := data[len(data)-len(text):]
			length := endOfObject(entry[1:]) + len("{}")
			var decoded envEntry
			if entry[0] != '{' || json.Unmarshal(entry[:length], &decoded, lenient) != nil {
				return l.decode(data)
			}
			variable, rest = decoded.typed(), text[length:]
		}
		list, text = append(list, variable), strings.TrimPrefix(rest, ",")
	}
	*l = list
	return nil
}

// cutPlainVariable reads {"name":"N","value":"V"}, with no space and no escape.
func cutPlainVariable(text string) (variable corev1.EnvVar, rest string, plain bool) {
	if variable.Name, rest, plain = cutString(text, `{"name":"`); plain {
		variable.Value, rest, plain = cutString(rest, `","value":"`)
	}
	rest, closed := strings.CutPrefix(rest, `"}`)
	return variable, rest, plain && closed
}

// cutString returns what lies between the prefix and the next quote, unless that has an escape.
func cutString(text, prefix string) (value, rest string, plain bool) {
	if text, plain = strings.CutPrefix(text, prefix); plain {
		for i := range len(text) {
			if c := text[i]; c == '"' || c == '\\' {
				return text[:i], text[i:], c == '"'
			}
		}
	}
	return "", text, false
}

type envEntry struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

func (e envEntry) typed() corev1.EnvVar { return corev1.EnvVar{Name: e.Name, Value: e.Value} }

func (l *envList) decode(data []byte) error {
	var entries []envEntry
	err := json.Unmarshal(data, &entries, lenient)
	*l = make(envList, len(entries))
	for i, entry := range entries {
		(*l)[i] = entry.typed()
	}
	return err
}
