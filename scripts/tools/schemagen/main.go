// Command schemagen writes the JSON Schema of every kind in the catalog to a file.
package main

import (
	"log"
	"os"

	"github.com/muster/muster/shared/catalog"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: schemagen FILE")
	}
	if err := os.WriteFile(os.Args[1], generate(catalog.Kinds()), 0o644); err != nil {
		log.Fatal(err)
	}
}
