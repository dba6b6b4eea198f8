package profiles_test

import (
	"fmt"

	"github.com/podtailor/podtailor/pkg/profiles"
)

func ExampleReadFile() {
	file := profiles.ReadFile(
		"team.yaml",
		[]byte("- name: small\n  max_mem: 2Gi\n- name: large\n  max_mem: 8GB\n"),
		profiles.FileOptions{},
	)

	var catalogue profiles.Catalogue
	for _, source := range file.Sources {
		catalogue.Put(source)
		fmt.Println(source.AllFaults())
	}
	fmt.Println(catalogue.Lookup("small").Profile.MaxMem)
	// Output:
	// team.yaml:4:12: profile "large": max_mem: "8GB" is not a quantity; write 8Gi
	// 2Gi
}

func ExampleProfile_Check() {
	profile := profiles.Profile{Name: "spot", Tolerations: []profiles.Toleration{{Key: "spot", Effect: "Sometimes"}}}
	fmt.Println(profile.Check(profiles.CheckOptions{}))
	// Output:
	// profile "spot": tolerations[0].effect: the value must be NoSchedule, PreferNoSchedule or NoExecute
}
