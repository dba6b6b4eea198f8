// Package heavy makes inputs that the API server accepts, and that are as costly for podtailor as their size allows.
package heavy

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Lines repeats a format, which takes the line's number.
func Lines(count int, format string) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

// Aliases is a ConfigMap's data: 20 keys, each with 230 profiles that alias one env of 1,000 variables.
func Aliases() map[string]string {
	shared := "shared: &e {" + Lines(1000, "V%d: a,") + "}\n"
	data := map[string]string{}
	for key := range 20 {
		profile := fmt.Sprintf("- {name: a%d-%%d, env: *e}\n", key)
		data[fmt.Sprintf("%d.yaml", key)] = shared + "profiles:\n" + Lines(230, profile)
	}
	return data
}

// Ones returns the list [1,1,...] with that many items. Each is a fault, since it is not a profile.
func Ones(count int) string { return "[" + strings.Repeat("1,", count-1) + "1]" }

// Quotes is 1 MB of empty texts in brackets, with nothing between them.
func Quotes() string { return "[" + strings.Repeat(`""`, 500_000) + "]" }

// List is that many valid profiles of about 155 bytes each.
func List(prefix string, count int, mostMemory string) string {
	profile := "- name: " + prefix + "-%d\n" +
		"  default_cpu_request: 500m\n" +
		"  default_mem_request: 512Mi\n" +
		"  default_mem_limit: 1Gi\n" +
		"  max_mem: " + mostMemory + "\n" +
		"  node_selector: {pool: builds}\n"
	return Lines(count, profile)
}

// JSONList is a list like List, in JSON, that begins with first.
func JSONList(count int, first string) string {
	const profile = `{"name":"p-%d","default_cpu_request":"500m","default_mem_request":"512Mi",` +
		`"default_mem_limit":"1Gi","max_mem":"8Gi","node_selector":{"pool":"builds"}},`
	return "[" + first + strings.TrimSuffix(Lines(count, profile), ",") + "]"
}

// LargeVariable is the fields of a profile with one variable of 100 KB.
func LargeVariable() string { return "env: {LARGE: " + strings.Repeat("x", 100_000) + "}" }

// Containers returns that many containers, each as small as it can be.
func Containers(count int) []corev1.Container {
	containers := make([]corev1.Container, count)
	for i := range containers {
		containers[i] = corev1.Container{Name: fmt.Sprintf("c%d", i), Image: "a"}
	}
	return containers
}

// LockFile is a package-lock.json of 10 MiB.
func LockFile() string {
	const entry = `"node_modules/p%d": {"version": "1.0.0", "license": "MIT", "dev": true, ` +
		`"dependencies": {"a": "^1.0.0", "b": "^2.0.0"}},` + "\n"
	return `{"name": "app", "packages": {` + Lines(10<<20/len(entry), entry) + `"": {}}}`
}
