// Command podtailor checks, explains and inspects runner profiles. Named
// kubectl-podtailor, it is also a kubectl plugin.
package main

import (
	"context"
	"os"

	"github.com/podtailor/podtailor/internal/cli"
)

func main() { os.Exit(cli.Run(context.Background(), os.Args, os.Stdin, os.Stdout, os.Stderr)) }
