// Known call chains in Go; the argument picks one.
package main

// #include <time.h>
// __attribute__((noinline)) void c_work(void) { for (volatile long i = 0; i < 300000000; i++); }
import "C"

import (
	"os"
	"runtime"
)

var sum uint64

//go:noinline
func tick() { sum++ }

//go:noinline
func inner() {
	tick()
	for i := uint64(0); i < 400000000; i++ {
		sum += i * i
	}
}

//go:noinline
func middle() { inner() }

// Its frame is larger than what is copied beside the frame pointers.
//
//go:noinline
func outer() {
	var room [1024]byte
	room[sum&1023] = 1
	middle()
	sum += uint64(room[sum&1023])
}

//go:noinline
func viaC() { C.c_work() }

// The runtime takes a traceback on the thread's own stack, and not on the goroutine's.
//
//go:noinline
func tracer() {
	callers := make([]uintptr, 32)
	for i := 0; i < 1000000; i++ {
		runtime.Callers(0, callers)
	}
}

func main() {
	// It goes by microseconds of CPU time, so that a fast machine gives enough samples too.
	for C.clock() < 400000 {
		switch os.Args[1] {
		case "plain":
			outer()
		case "cgo":
			viaC()
		case "systemstack":
			tracer()
		}
	}
}
