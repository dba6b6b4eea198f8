package main

import (
	"crypto/sha256"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

type (
	krewPlugin struct {
		metav1.TypeMeta `json:",inline"`
		Metadata        metav1.ObjectMeta `json:"metadata"`
		Spec            krewSpec          `json:"spec"`
	}
	krewSpec struct {
		Version          string         `json:"version"`
		Homepage         string         `json:"homepage"`
		ShortDescription string         `json:"shortDescription"`
		Description      string         `json:"description"`
		Platforms        []krewPlatform `json:"platforms"`
	}
	krewPlatform struct {
		Selector metav1.LabelSelector `json:"selector"`
		URI      string               `json:"uri"`
		SHA256   string               `json:"sha256"`
		Bin      string               `json:"bin"`
	}
)

// addKrewManifest adds the manifest with which krew installs the CLI from the archives under address. The file is named
// after the plugin, as krew's index requires.
func (r *release) addKrewManifest(platforms []platform, address string) (err error) {
	plugin := krewPlugin{
		metav1.TypeMeta{APIVersion: "krew.googlecontainertools.github.com/v1alpha2", Kind: "Plugin"},
		metav1.ObjectMeta{Name: "podtailor"},
		krewSpec{
			Version:          "v" + r.version,
			Homepage:         homepage,
			ShortDescription: "Check and explain runner profiles for CI pods",
			Description:      "Lints runner profiles, explains what one does to a CI job pod,\nand shows what jobs reserve and use.\n",
		},
	}
	for _, p := range platforms {
		archive := r.archiveName(p)
		plugin.Spec.Platforms = append(plugin.Spec.Platforms, krewPlatform{
			Selector: metav1.LabelSelector{MatchLabels: map[string]string{"os": p.os, "arch": p.arch}},
			URI:      address + "/" + archive,
			SHA256:   fmt.Sprintf("%x", sha256.Sum256(r.files[archive])),
			Bin:      p.programName(),
		})
	}
	r.files["podtailor.yaml"], err = yaml.Marshal(plugin)
	return err
}
