// Command tool prints the path of a program that the Makefile needs, fetching it first if need be.
// Given "released", it prints the folder of the first release.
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
	find := func() (string, error) { return tools.Find(os.Args[1]) }
	if os.Args[1] == "released" {
		find = func() (string, error) { return tools.Released(tools.FirstRelease) }
	}
	path, err := find()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(path)
}
