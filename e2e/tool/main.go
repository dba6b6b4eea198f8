// Command tool prints the path of a program that the Makefile needs, fetching it first if need be.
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
	path, err := tools.Find(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(path)
}
