// Command main serves the functions of package fleet.
package main

import (
	"github.com/muster/muster/functions"
	"github.com/muster/muster/functions/fleet"
)

func main() { functions.Main(fleet.System.Package()) }
