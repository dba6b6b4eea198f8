package main

import (
	"os"
	"runtime"
	"runtime/debug"
)

// heapFloor is never touched, so it takes no memory. Counted as live, it has the
// collector run less often on a heap of a few megabytes, and costs a large one little.
var heapFloor []byte

// tune suits the runtime to short requests. Go's own variables override it.
func tune() {
	if os.Getenv("GOGC") == "" {
		heapFloor = make([]byte, 3<<20)
		runtime.KeepAlive(heapFloor)
		debug.SetGCPercent(160)
	}
	// One thread answers over a thousand pods a second, more than an API server
	// creates. More threads mostly spend CPU waking one another.
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(1)
	}
}
