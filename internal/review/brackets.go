package review

import "bytes"

// Both functions are given the data just inside a value's opening bracket, and
// return the index of its closing one, or -1. Neither checks what lies between.

// The states of endOfObject. Each is also where its byte is in a row of transitions.
const (
	outside  = 0
	inString = 8
	escaped  = 16

	maxNesting = 10000
)

// transitions gives, for each input byte, the next state for each present one.
// nesting gives its effect on the depth in the same way.
var transitions, nesting = func() (next, depth [256]uint32) {
	for i := range next {
		next[i] = outside<<outside | inString<<inString | inString<<escaped
	}
	next['"'] = inString<<outside | outside<<inString | inString<<escaped
	next['\\'] = outside<<outside | escaped<<inString | inString<<escaped
	const minusOne = 0xff
	depth['{'], depth['['], depth['}'], depth[']'] = 1<<outside, 1<<outside, minusOne<<outside, minusOne<<outside
	return next, depth
}()

// betweenVariables is three quarters of an env's managedFields. Begun outside a
// string, it ends inside one at the same depth, so it can be passed over whole.
const betweenVariables = `:{".":{},"f:name":{},"f:value":{}},"k:{\"name\":\"`

// endOfObject runs a small state machine, which branches little.
func endOfObject(data []byte) int {
	var state uint32
	depth := 0
	for i := 0; i < len(data); i++ {
		c := data[i]
		if c == ':' && state&31 == outside && len(data)-i > len(betweenVariables) && string(data[i:i+len(betweenVariables)]) == betweenVariables {
			i, state = i+len(betweenVariables)-1, inString
			continue
		}
		depth += int(int8(nesting[c] >> (state & 31)))
		state = transitions[c] >> (state & 31)
		if uint(depth) > maxNesting {
			if depth < 0 {
				return i
			}
			break
		}
	}
	return -1
}

// endOfList hops from one square bracket to the next, since they are rare. The
// number of quotes before each tells whether it is inside a string.
func endOfList(data []byte) int {
	depth, quotes, done := 0, 0, 0
	nextClose := -1
	for depth <= maxNesting {
		if nextClose < done {
			found := bytes.IndexByte(data[done:], ']')
			if found < 0 {
				break
			}
			nextClose = done + found
		}
		at, step := nextClose, -1
		if found := bytes.IndexByte(data[done:nextClose], '['); found >= 0 {
			at, step = done+found, 1
		}
		if quotes += unescapedQuotes(data[done:at]); quotes%2 == 0 {
			if depth += step; depth < 0 {
				return at
			}
		}
		done = at + 1
	}
	return -1
}

func unescapedQuotes(data []byte) int {
	quotes := bytes.Count(data, []byte{'"'})
	for {
		at := bytes.IndexByte(data, '\\')
		if at < 0 || at+1 == len(data) {
			return quotes
		}
		if data[at+1] == '"' {
			quotes--
		}
		data = data[at+2:]
	}
}
