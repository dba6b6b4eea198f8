package profiles

import (
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"

	corev1 "k8s.io/api/core/v1"
)

// maxAnnotationBytes leaves three quarters of Kubernetes' 256 KiB to the pod's own annotations.
const maxAnnotationBytes = 64 << 10

const kueueLabel = "kueue.x-k8s.io/queue-name"

// checkPodFields covers the fields that are copied onto the pod as they are.
func (r *report) checkPodFields(p *Profile) {
	if strings.ContainsFunc(p.DefaultImage, unicode.IsSpace) || p.DefaultImage == PlaceholderImage {
		r.failValue("default_image", "is not an image reference")
	} else if IsPlaceholderImage(p.DefaultImage) {
		r.warn("default_image", "is the placeholder itself, with which no container can start; name a real image")
	}
	r.checkLabels("labels", p.Labels)
	for _, key := range sortedKeys(p.Labels) {
		r.checkNotOurs(keyed("labels", key), key)
	}
	if _, queues := p.Labels[kueueLabel]; queues {
		r.warn(keyed("labels", kueueLabel), "queues nothing, since Kueue's webhook sees the pod before podtailor does; have the runner set this label")
	}
	r.checkAnnotations(p.Annotations)
	for i, name := range p.ImagePullSecrets {
		r.checkObjectName(indexed("image_pull_secrets", i), name)
	}
	if length := time.Duration(p.MaxDuration); length%time.Second != 0 || length > math.MaxInt32*time.Second {
		r.failValue("max_duration", "must be a whole number of seconds, and under 68 years")
	}
	if grace := p.TerminationGraceSeconds; grace != nil && *grace <= 0 {
		r.failValue("termination_grace_seconds", "must be above zero")
	}
}

func (r *report) checkNotOurs(at, key string) {
	if strings.HasPrefix(strings.ToLower(key), KeyPrefix) {
		r.failKey(at, "keys under "+KeyPrefix+" are podtailor's own, and a profile may not set them")
	}
}

func (r *report) checkAnnotations(annotations map[string]string) {
	size := 0
	for _, key := range sortedKeys(annotations) {
		at, value := keyed("annotations", key), annotations[key]
		size += len(key) + len(value)
		r.checkNotOurs(at, key)
		switch {
		case !isLabelKey(strings.ToLower(key)):
			r.failKey(at, "the key "+notALabelKey)
		case key == corev1.PodDeletionCost:
			if cost, err := strconv.ParseInt(value, 10, 32); err != nil || strconv.FormatInt(cost, 10) != value {
				r.failValue(at, "must be a whole number")
			}
		case isInterpreted(key):
			r.failKey(at, "the API server itself reads or writes this annotation, so a profile may not set it")
		}
	}
	if size > maxAnnotationBytes {
		r.fail("annotations", "must total at most 64 KiB")
	}
}

// isInterpreted lists the annotations whose validity depends on the rest of the pod.
func isInterpreted(key string) bool {
	return key == corev1.MirrorPodAnnotationKey || key == corev1.TolerationsAnnotationKey || key == "kubernetes.io/limit-ranger" ||
		strings.Contains(key, "seccomp.security.alpha.kubernetes.io/") || strings.Contains(key, "apparmor.security.beta.kubernetes.io/")
}
