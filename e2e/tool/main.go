// Command tool prints the path of a program that the Makefile needs, fetching it first if need be.
// Given "released", it prints the folder of each release, one to a line.
package main

import (
	"fmt"
	"log"
	"os"

	"github.com/podtailor/podtailor/e2e/tools"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("usage: tool PROGRAM")
	}
	if os.Args[1] != "released" {
		printPath(tools.Find(os.Args[1]))
		return
	}
	for _, commit := range tools.Releases {
		printPath(tools.ReleasedAt(commit))
	}
}

func printPath(path string, err error) {
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(path)
}
