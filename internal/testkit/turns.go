package testkit

import "testing"

// turns limits how many tests use the CPU at once. The flag -parallel could do that too, but it starts tests in no
// fixed order, so a long test that mostly waits might start last and then run alone.
var turns = make(chan struct{}, 4)

// InTurn runs the test in parallel with a few others. A test that mostly waits calls t.Parallel itself, and so starts
// at once.
func InTurn(t *testing.T) {
	t.Parallel()
	turns <- struct{}{}
	t.Cleanup(func() { <-turns })
}
