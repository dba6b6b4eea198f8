// Package pages draws the two HTML pages: one job's, and the fleet's usage. Neither has a script, or loads anything.
//
// They are built with gomponents, which escapes all text as html/template does. The job's page is in the server's
// program, and running a template would keep the linker from dropping unused methods, which doubles that program.
package pages

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"strings"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"
)

//go:embed style.css
var style string

// policy allows nothing but the page's own style sheet, and its empty icon.
var policy = func() string {
	hash := sha256.Sum256([]byte(style))
	return "default-src 'none'; style-src 'sha256-" + base64.StdEncoding.EncodeToString(hash[:]) + "'; " +
		"img-src data:; base-uri 'none'; form-action 'none'"
}()

func document(title string, body ...g.Node) g.Node {
	return h.Doctype(h.HTML(h.Lang("en"),
		h.Head(
			h.Meta(h.Charset("utf-8")),
			h.Meta(g.Attr("http-equiv", "Content-Security-Policy"), h.Content(policy)),
			h.Meta(h.Name("referrer"), h.Content("no-referrer")),
			h.Meta(h.Name("viewport"), h.Content("width=device-width, initial-scale=1")),
			// With no icon named, a browser would ask for one.
			h.Link(h.Rel("icon"), h.Href("data:,")),
			h.TitleEl(g.Text(title)),
			h.StyleEl(g.Raw(style)),
		),
		h.Body(body...),
	))
}

func paragraph(text string) g.Node { return g.If(text != "", h.P(g.Text(text))) }

func softly(text string) g.Node { return h.P(h.Class("soft"), g.Text(text)) }

// webLink is a link if the address is on the web, and otherwise only its text.
func webLink(address, text string) g.Node {
	if !strings.HasPrefix(address, "https://") && !strings.HasPrefix(address, "http://") {
		return g.Text(text)
	}
	return h.A(h.Href(address), h.Rel("noreferrer"), g.Text(text))
}

// sentence begins a clause with a capital, and ends it with a full stop.
func sentence(clause string) string {
	return strings.ToUpper(clause[:1]) + clause[1:] + "."
}

// column is one column of a table whose rows are of type T.
type column[T any] struct {
	heading string
	// class is figure for a number, share for a bar, and empty for text.
	class string
	cell  func(T) g.Node
}

func textColumn[T any](heading string, text func(T) string) column[T] {
	return column[T]{heading, "", func(row T) g.Node { return g.Text(text(row)) }}
}

func figureColumn[T any](heading string, text func(T) string) column[T] {
	return column[T]{heading, "figure", func(row T) g.Node { return g.Text(text(row)) }}
}

// table lays out the rows, and then those of its foot. One with many columns becomes a list on a phone.
func table[T any](id string, columns []column[T], rows []T, foot ...T) g.Node {
	const mostOnAPhone = 4
	class := func(c column[T]) g.Node { return g.If(c.class != "", h.Class(c.class)) }
	heading := func(c column[T]) g.Node { return h.Th(class(c), g.Text(c.heading)) }
	line := func(row T) g.Node {
		return h.Tr(g.Map(columns, func(c column[T]) g.Node {
			return h.Td(class(c), h.Data("label", c.heading), c.cell(row))
		}))
	}
	return h.Table(h.ID(id), g.If(len(columns) > mostOnAPhone, h.Class("wide")),
		h.THead(h.Tr(g.Map(columns, heading))),
		h.TBody(g.Map(rows, line)),
		g.If(len(foot) > 0, h.TFoot(g.Map(foot, line))),
	)
}
