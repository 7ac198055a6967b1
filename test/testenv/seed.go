package testenv

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"strconv"
)

// Seed returns the seed of all random choices: SLIPWAY_SEED, or 1.
func Seed() uint64 {
	text := cmp.Or(os.Getenv("SLIPWAY_SEED"), "1")
	seed, err := strconv.ParseUint(text, 10, 64)
	if err != nil || seed == 0 {
		panic(fmt.Sprintf("SLIPWAY_SEED is %q: use a number from 1", text))
	}
	return seed
}

// Properties sizes a package's property tests.
type Properties struct {
	// Checks is how many random cases each test tries. A long run tries ten times as many.
	Checks int
	// Steps is the mean number of actions in a case. 0 keeps rapid's default.
	Steps int
}

// Configure seeds and sizes rapid. Call it in TestMain; rapid's own flags still win.
func (p Properties) Configure() {
	if Long {
		p.Checks *= 10
	}
	SetFlag("rapid.seed", fmt.Sprint(Seed()))
	SetFlag("rapid.checks", fmt.Sprint(p.Checks))
	SetFlag("rapid.nofailfile", "true")
	if p.Steps > 0 {
		SetFlag("rapid.steps", fmt.Sprint(p.Steps))
	}
}

// SetFlag changes the default of a test flag. Call it in TestMain.
func SetFlag(name, value string) {
	if err := flag.Set(name, value); err != nil {
		panic(err)
	}
}
