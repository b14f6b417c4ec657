// A loop with two levels of inlining.
package main

var sum uint64

func mix(i uint64) {
	sum += i * i * i // line:mix
}

func step(i uint64) {
	mix(i) // line:step
}

//go:noinline
func churn() {
	for i := uint64(0); i < 200000000; i++ {
		step(i) // line:churn
	}
}

func main() {
	churn()
}
