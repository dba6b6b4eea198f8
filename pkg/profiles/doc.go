// Package profiles is the runner profile format: its types, how files and Kubernetes objects are read, the checks on a
// profile, and the catalogue that settles which profile a name means.
//
// [ReadFile], [FromConfigMap] and [FromSecret] give a [Source] for each file or object, with an [Entry] for each
// profile in it, valid or not. A [Catalogue] holds the sources, and returns entries merged with what they inherit.
//
// The files are grouped by concept:
//
//   - The format. profile.go declares [Profile]. format_*.go hold the types of its values, what its fields mean, and
//     how a profile is encoded and compared.
//   - Inheritance. inherit_resolve.go visits parents before their heirs, and inherit_heir.go builds each heir's entry.
//     The other inherit_*.go merge values, drop them, narrow access, warn of surprises, and trace a value's origin.
//   - The checks. check.go runs check_*.go on a profile's values, and knows nothing of the text. check_together.go has
//     those that must wait for inheritance. fault.go has the [Fault] that users see.
//   - Finding profiles in files and objects. read_file.go and read_source.go are the ways in, read_decode.go fills a
//     Profile from YAML, and read_written.go gives each fault its position. Beneath the read_*.go files,
//     internal/yamltext parses YAML within bounds of time and memory, and says where each value stands.
//   - The catalogue. catalogue*.go settle which entry a name means, and which credentials are reserved.
package profiles
