package mutate

import "github.com/podtailor/podtailor/pkg/profiles"

// placementAndCaps returns the part of a profile that Tekton's affinity assistant gets: placement, caps and guards. The
// assistant runs nothing, but the pipeline's tasks follow it to its node.
func placementAndCaps(p *profiles.Profile) *profiles.Profile {
	return &profiles.Profile{
		Name: p.Name, Tags: p.Tags, Enforcement: p.Enforcement,
		MaxCPU: p.MaxCPU, MaxMem: p.MaxMem, MaxEphemeral: p.MaxEphemeral,
		MaxPodCPU: p.MaxPodCPU, MaxPodMem: p.MaxPodMem, MaxVolumeSize: p.MaxVolumeSize,
		NodeSelector: p.NodeSelector, Tolerations: p.Tolerations, PreferredNodeAffinity: p.PreferredNodeAffinity,
		PodSecurity: p.PodSecurity, DropPrivileged: p.DropPrivileged, Allow: p.Allow, Trial: p.Trial,
		RequiredNodeAffinity: p.RequiredNodeAffinity, ServiceAccount: p.ServiceAccount,
	}
}

func (s *shaping) skipForAssistant() {
	const why = "Tekton's affinity assistant gets placement, caps and guards only"
	s.Skipped = append(s.Skipped, LeftOut(s.Profile, s.profile, why)...)
}

// LeftOut lists the settings that the whole profile has and the part lacks.
func LeftOut(whole, part *profiles.Profile, why string) []Skip {
	var skipped []Skip
	for _, difference := range profiles.Diff(whole, part) {
		switch difference.Field {
		case "name",
			"description",
			"deprecated",
			"engine",
			"config",
			"allowed_namespaces",
			"allowed_jobs",
			"inherited_access":
		default:
			skipped = append(skipped, Skip{Field: difference.Field, Why: why})
		}
	}
	return skipped
}
