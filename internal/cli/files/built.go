package files

import (
	"regexp"
	"slices"

	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/podtailor/podtailor/pkg/profiles"
)

// kustomized is a folder with a kustomization.
type kustomized struct {
	folder string
	// isNamed is false for one that was only found inside another folder, and so may have nothing to do with us.
	isNamed bool
}

// built is the result of one kustomization.
type built struct {
	kustomized
	*build
	files  []profiles.File
	faults profiles.Faults
}

// builds holds the results of all the kustomizations that were found.
type builds struct {
	results []built
	// readers counts the builds that have read each file, by its real path.
	readers map[string]int
}

func (r Reader) buildAll(found []kustomized) builds {
	all := builds{readers: map[string]int{}}
	for _, k := range found {
		b := &build{
			FileSystem:    filesys.MakeFsOnDisk(),
			kustomization: kustomizationIn(k.folder),
			edited:        r.Edited,
			read:          map[string]bool{},
		}
		files, faults := b.run()
		all.results = append(all.results, built{k, b, files, faults})
		for path := range b.read {
			all.readers[realPath(path)]++
		}
	}
	return all
}

// addBuilt adds the kustomizations' output to the set. It leaves out a base that another of them builds on, since that
// one's output stands for it.
func (r Reader) addBuilt(set *Set, all builds) error {
	for _, built := range all.results {
		isBase := all.readers[realPath(built.kustomization)] > 1
		// A base that fails is still reported, unless it is a component, which often cannot be built alone.
		if isBase && (len(built.faults) == 0 || built.isComponent) {
			continue
		}
		set.outputs = append(set.outputs, outputOf(built.kustomization, built.files, built.faults))
		unlisted, err := r.unlistedIn(built.folder, all.readers)
		if err != nil {
			return err
		}
		for _, file := range built.files {
			r.addRead(set, built.kustomization, file)
		}
		if len(built.faults) == 0 {
			set.Faults = append(set.Faults, unlisted...)
		}
		seemsUnrelated := !built.isNamed && !built.hasOurLabel && len(unlisted) == 0
		for _, fault := range built.faults {
			if seemsUnrelated {
				fault.Message = "skipped: " + fault.Message
				fault.Warning = true
			}
			if !slices.Contains(set.Faults, fault) {
				set.Faults = append(set.Faults, fault)
			}
		}
	}
	return nil
}

// unlistedIn warns of each file with profiles that no build has read.
func (r Reader) unlistedIn(folder string, readers map[string]int) (faults profiles.Faults, err error) {
	if r.OnlyManifests {
		return nil, nil
	}
	rest := newSet()
	r.ignoresKustomizations = true
	err = r.addFolder(rest, folder, false)
	if err == nil {
		err = r.addListed(rest, readers)
	}
	for _, source := range rest.Profiles.Sources() {
		if len(source.Entries) > 0 {
			message := "holds profiles, but no kustomization lists it in the build of " + folder +
				", which neither applies nor checks them; list it, remove it, or check its own folder"
			faults = append(faults, fileWarning(source.Entries[0].Position.File, message))
		}
	}
	return slices.Compact(faults), err
}

// hashSuffix is what kustomize adds to a generated object's name.
var hashSuffix = regexp.MustCompile(`-[bcdfghkmt24-9]{10}$`)

// hashWarnings warns of each ConfigMap or Secret of profiles whose name ends in kustomize's hash.
func hashWarnings(file profiles.File) (faults profiles.Faults) {
	for _, source := range file.Sources {
		if hashSuffix.MatchString(source.Name) && source.Kind != profiles.KindFile && len(source.Entries) > 0 {
			at := source.Entries[0].Position
			if len(file.Manifests) == 1 {
				at = file.Manifests[0].Position
			}
			message := source.String() +
				" has a hash in its name, so each edit makes a new object, and the old one wins until it is pruned; set disableNameSuffixHash: true"
			faults = append(faults, profiles.Fault{Position: at, Warning: true, Message: message})
		}
	}
	return faults
}
