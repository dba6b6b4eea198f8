package review

import (
	"bytes"
	"strings"
)

// Most of a review is a few large values that no rule reads. The JSON library
// skips them with a branch on every token, which is slow on a CPU that has just
// woken up. So they are emptied before it runs.

// trimmable is an object type that names its large unread values.
type trimmable interface{ unread() *unreadValues }

// unreadValues finds values by their key and opening bracket. In JSON such bytes
// can only end a key, since inside a string the second quote would be escaped.
type unreadValues struct {
	openings []string
	// anchor is a byte that each opening has once, and that is rare elsewhere.
	anchor byte
	end    func(inside []byte) int
}

var (
	unreadInPod      = unreadValues{[]string{`"f:env":{`}, 'v', endOfObject}
	unreadInSizedPod = unreadValues{[]string{`"env":[`}, '[', endOfList}
)

func (*Pod) unread() *unreadValues      { return &unreadInPod }
func (*SizedPod) unread() *unreadValues { return &unreadInSizedPod }

// trim empties the values in place.
func (u *unreadValues) trim(data []byte) []byte {
	kept, rest := data[:0], data
	for {
		inside := u.next(rest)
		if inside < 0 {
			break
		}
		length := u.end(rest[inside:])
		if length < 0 {
			break // The decoder will say what is wrong.
		}
		kept, rest = append(kept, rest[:inside]...), rest[inside+length:]
	}
	return append(kept, rest...)
}

// next returns the index just past the first opening, or -1.
func (u *unreadValues) next(data []byte) int {
	for at := 0; ; at++ {
		found := bytes.IndexByte(data[at:], u.anchor)
		if found < 0 {
			return -1
		}
		at += found
		for _, opening := range u.openings {
			start := at - strings.IndexByte(opening, u.anchor)
			if end := start + len(opening); start >= 0 && end <= len(data) && string(data[start:end]) == opening {
				return end
			}
		}
	}
}
