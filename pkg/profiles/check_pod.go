package profiles

import (
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"

	corev1 "k8s.io/api/core/v1"
)

// checkPodFields covers the fields that are copied onto the pod as they are.
func (c *checker) checkPodFields(p *Profile) {
	if strings.ContainsFunc(p.DefaultImage, unicode.IsSpace) || p.DefaultImage == PlaceholderImage {
		c.failValue("default_image", "is not an image reference")
	} else if IsPlaceholderImage(p.DefaultImage) {
		c.warn("default_image", "is the placeholder itself, with which no container can start; name a real image")
	}
	c.checkLabels("labels", p.Labels)
	for _, key := range sortedKeys(p.Labels) {
		c.checkNotOurs(keyed("labels", key), key)
	}
	c.checkAnnotations(p.Annotations)
	for _, key := range p.lateKeys() {
		c.add(finding{field: key.Field, message: key.whyLate(), warning: true, isAboutOrder: true})
	}
	for i, name := range p.ImagePullSecrets {
		c.checkObjectName(indexed("image_pull_secrets", i), name)
	}
	if length := time.Duration(p.MaxDuration); length < 0 {
		c.failValue("max_duration", "must be above zero")
	} else if length%time.Second != 0 || length > math.MaxInt32*time.Second {
		c.failValue("max_duration", "must be a whole number of seconds, and under 68 years")
	}
	if grace := p.TerminationGraceSeconds; grace != nil && *grace <= 0 {
		c.failValue("termination_grace_seconds", "must be above zero")
	}
}

func (c *checker) checkNotOurs(at, key string) {
	if strings.HasPrefix(strings.ToLower(key), KeyPrefix) {
		c.failKey(at, "keys under "+KeyPrefix+" are podtailor's own, and a profile may not set them")
	}
}

func (c *checker) checkAnnotations(annotations map[string]string) {
	for _, key := range sortedKeys(annotations) {
		at, value := keyed("annotations", key), annotations[key]
		c.checkNotOurs(at, key)
		switch {
		case !isLabelKey(strings.ToLower(key)):
			c.failKey(at, "the key "+notALabelKey)
		case key == corev1.PodDeletionCost:
			if cost, err := strconv.ParseInt(value, 10, 32); err != nil || strconv.FormatInt(cost, 10) != value {
				c.failValue(at, "must be a whole number")
			}
		case isInterpreted(key):
			c.failKey(at, "the API server itself reads or writes this annotation, so a profile may not set it")
		}
	}
}

// isInterpreted reports whether the API server itself reads or writes the annotation. Whether such an annotation is
// valid depends on the rest of the pod.
func isInterpreted(key string) bool {
	return key == corev1.MirrorPodAnnotationKey || key == corev1.TolerationsAnnotationKey ||
		key == "kubernetes.io/limit-ranger" ||
		strings.Contains(key, "seccomp.security.alpha.kubernetes.io/") ||
		strings.Contains(key, "apparmor.security.beta.kubernetes.io/")
}
