package mutate

import (
	"math"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// amount is a quantity in thousandths. It saturates at unbounded, which is
// above anything a profile can hold, since a pod may ask for 1e19 CPUs.
type amount int64

const (
	unbounded amount = 1 << 61
	oneByte   amount = 1000
	mebibyte         = oneByte << 20
)

func amountOf(q resource.Quantity) amount {
	switch approximate := q.AsApproximateFloat64() * 1000; {
	case approximate >= float64(unbounded):
		return unbounded
	case approximate <= 0:
		return 0
	}
	return amount(q.MilliValue())
}

// stepOf is the unit to which computed values are rounded.
func stepOf(name corev1.ResourceName) amount {
	if name == corev1.ResourceCPU {
		return 1
	}
	return mebibyte
}

func (a amount) plus(b amount) amount { return min(a+b, unbounded) }

func (a amount) roundDown(step amount) amount { return a - a%step }

func (a amount) quantity(name corev1.ResourceName) resource.Quantity {
	if name != corev1.ResourceCPU && a%(1000<<10) == 0 {
		return *resource.NewQuantity(int64(a/1000), resource.BinarySI)
	}
	return *resource.NewMilliQuantity(int64(a), resource.DecimalSI)
}

// ratio is a LimitRange's maxLimitRequestRatio in thousandths, or 0 for none.
type ratio int64

// allows reports whether the limit is within the ratio of the request. It repeats the API server's floating-point test,
// in which 1100m over 1000m exceeds 1.1.
func (r ratio) allows(request, limit amount) bool {
	return r == 0 || request > 0 && float64(limit)/float64(request)*1000 <= float64(r)
}

// leastRequest returns the smallest request that the ratio allows with this limit.
func (r ratio) leastRequest(limit, step amount) amount {
	if r == 0 {
		return 0
	}
	request := amount(math.Floor(float64(limit) * 1000 / float64(r))).roundDown(step)
	for request < limit && !r.allows(request, limit) {
		request += step
	}
	return min(request, limit)
}

// greatestLimit returns the largest limit that the ratio allows with this request.
func (r ratio) greatestLimit(request, step amount) amount {
	most := float64(request) * float64(r) / 1000
	if r == 0 || request == 0 || most >= float64(unbounded) {
		return unbounded
	}
	limit := amount(math.Ceil(most)).roundDown(step)
	for limit > request && !r.allows(request, limit) {
		limit -= step
	}
	return max(limit, request)
}
