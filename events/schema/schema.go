// Package schema holds the JSON Schema of documents, for editors and for
// programs that write them.
package schema

import _ "embed"

//go:generate go run ../../scripts/tools/schemagen document.schema.json

// Document is the JSON Schema (draft 2020-12) of one document of any kind. It
// knows the canonical spelling of each property; Muster itself takes more.
//
//go:embed document.schema.json
var Document string
