// Writes the Go client's module zip as a module proxy would, so that its checksum is the same.
// The arguments are the repository, the version and the zip's path.
package main

import (
	"log"
	"os"

	"golang.org/x/mod/module"
	"golang.org/x/mod/zip"
)

func main() {
	client := module.Version{Path: "fenceline.dev/client/go", Version: os.Args[2]}
	file, err := os.Create(os.Args[3])
	if err != nil {
		log.Fatal(err)
	}
	if err := zip.CreateFromVCS(file, client, os.Args[1], "HEAD", "client/go"); err != nil {
		log.Fatal(err)
	}
	if err := file.Close(); err != nil {
		log.Fatal(err)
	}
}
