package profiles

import "strings"

// The labels and annotations that users type.
const (
	// KeyPrefix begins every label and annotation that podtailor reads or writes.
	KeyPrefix = "gocdnext.io/"

	// ProfileLabel, on a pod, names its profile.
	ProfileLabel = KeyPrefix + "profile"
	// TagLabelPrefix, followed by a tag, is a pod label by which a runner declares the tag.
	TagLabelPrefix = KeyPrefix + "tag-"
	// RequireTagsAnnotation, on a pod, lists the tags that the job needs.
	RequireTagsAnnotation = KeyPrefix + "require-tags"
	// AppliedAnnotation, on a pod, shows the profile and revision that shaped it.
	AppliedAnnotation = KeyPrefix + "applied"
	// RaisedAnnotation lists the resources of which sizing has made the pod request more than the defaults would.
	RaisedAnnotation = KeyPrefix + "raised"
	// NoteAnnotation, on a pod, says for reports which field each size came from, and what the caps are.
	NoteAnnotation = KeyPrefix + "note"
	// CachesAnnotation, on a pod, says what it got for each of its profile's caches.
	CachesAnnotation = KeyPrefix + "caches"
	// CacheLoanLabel, on a pod, holds the token under which it has been lent the claims of caches.
	CacheLoanLabel = KeyPrefix + "cache-loan"
	// DefaultImageAnnotation, on a pod, lists the containers whose placeholder image was replaced by default_image.
	DefaultImageAnnotation = KeyPrefix + "default-image-in"
	// ClosedTolerationsAnnotation, on a pod, makes the webhook review any toleration that is added to it later. It
	// cannot be removed.
	ClosedTolerationsAnnotation = KeyPrefix + "closed-tolerations"

	// SourceLabel marks a ConfigMap or Secret that holds profiles.
	SourceLabel = KeyPrefix + "runner-profiles"
	// GlobalSecretsLabel marks a Secret whose keys are the names in {{secret:NAME}}.
	GlobalSecretsLabel = KeyPrefix + "global-secrets"

	// CILabel marks a namespace whose unlabelled pods get the fallback.
	CILabel = KeyPrefix + "ci"
	// DefaultProfileAnnotation, on a CI namespace, makes a whole profile the fallback.
	DefaultProfileAnnotation = KeyPrefix + "default-profile"
	// TagsAnnotation, on a namespace, lists the tags that its runners declare.
	TagsAnnotation = KeyPrefix + "tags"
	// PruneAfterAnnotation, on a namespace, opts in to pruning.
	PruneAfterAnnotation = KeyPrefix + "prune-after"

	// DefaultName is the profile whose resource defaults reach pods that name none.
	DefaultName = "default"
	// PlaceholderImage stands for a profile's default_image where an image cannot be left empty.
	PlaceholderImage = KeyPrefix + "default-image"
)

// IsPlaceholderImage reports whether the image is PlaceholderImage, with any tag or none.
func IsPlaceholderImage(image string) bool {
	return image == PlaceholderImage || strings.HasPrefix(image, PlaceholderImage+":")
}
