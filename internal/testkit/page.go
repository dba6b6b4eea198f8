package testkit

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/html"
)

// Element is a part of an HTML page.
type Element struct{ *html.Node }

// Page parses a page.
func Page(t testing.TB, text string) Element {
	t.Helper()
	root, err := html.Parse(strings.NewReader(text))
	require.NoError(t, err)
	return Element{root}
}

// All returns the elements within this one that match a tag's name, an #id or a .class.
func (e Element) All(selector string) (found []Element) {
	for node := range e.Descendants() {
		within := Element{node}
		names := []string{node.Data, "#" + within.Attribute("id")}
		for class := range strings.FieldsSeq(within.Attribute("class")) {
			names = append(names, "."+class)
		}
		if node.Type == html.ElementNode && slices.Contains(names, selector) {
			found = append(found, within)
		}
	}
	return found
}

// Attribute returns "" for one that is not set.
func (e Element) Attribute(name string) string {
	for _, attribute := range e.Attr {
		if attribute.Key == name {
			return attribute.Val
		}
	}
	return ""
}

// Text returns the element's text, with single spaces between its parts.
func (e Element) Text() string {
	var words []string
	for node := range e.Descendants() {
		if node.Type == html.TextNode {
			words = append(words, strings.Fields(node.Data)...)
		}
	}
	return strings.Join(words, " ")
}

// TextOf returns the text of all the elements that match, a line each.
func (e Element) TextOf(selector string) string {
	var lines []string
	for _, found := range e.All(selector) {
		lines = append(lines, found.Text())
	}
	return strings.Join(lines, "\n")
}

// Rows returns the cells of the table with that id, without its headings.
func (e Element) Rows(id string) (rows [][]string) {
	for _, table := range e.All("#" + id) {
		for _, row := range table.All("tr")[1:] {
			rows = append(rows, strings.Split(row.TextOf("td"), "\n"))
		}
	}
	return rows
}

// AssertPageAgrees checks that a usage page has the very cells of a table that podtailor usage printed, whose names
// have no spaces, and that its other tables count the same pods.
func AssertPageAgrees(t testing.TB, page Element, table string) {
	t.Helper()
	printed, _, _ := strings.Cut(table, "\n\n")
	var want [][]string
	for _, line := range strings.Split(strings.TrimSpace(printed), "\n")[1:] {
		want = append(want, strings.Fields(line))
	}
	rows := page.Rows("table")
	require.Equal(t, want, rows[:len(rows)-1])
	headings := strings.Split(page.All("#table")[0].TextOf("th"), "\n")
	allPods := rows[len(rows)-1][slices.Index(headings, "Pods")]
	for _, id := range []string{"waits", "endings", "teams"} {
		pods := 0
		for _, row := range page.Rows(id) {
			count, err := strconv.Atoi(row[1])
			require.NoError(t, err)
			pods += count
		}
		if id != "teams" || pods > 0 {
			require.Equal(t, allPods, strconv.Itoa(pods), id)
		}
	}
}
