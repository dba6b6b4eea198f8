package collect

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestOnlyAFreshListingOrASilenceEndsAShift(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, began := &shifts{}, time.Now()
		minutes := func() (spans [][2]float64) {
			saved := s.toSave()
			for _, shift := range saved {
				spans = append(spans, [2]float64{shift.Began.Sub(began).Minutes(), shift.LastSeen.Sub(began).Minutes()})
			}
			s.saved(saved)
			return spans
		}
		s.Listed()
		time.Sleep(time.Minute)
		s.Heard()
		time.Sleep(2 * time.Minute)
		assert.Equal(t, [][2]float64{{0, 3}}, minutes(), "a quiet watch is taken to work")
		assert.NoError(t, s.silence())

		time.Sleep(7 * time.Minute)
		assert.Equal(t, [][2]float64{{0, 1}}, minutes(), "a silent one is not")
		assert.Error(t, s.silence())
		s.Heard()
		assert.Equal(t, [][2]float64{{0, 10}}, minutes(), "one that resumes has missed nothing")

		time.Sleep(2 * time.Minute)
		s.Listed()
		assert.Equal(t, [][2]float64{{0, 10}, {12, 12}}, minutes())
		assert.Equal(t, began.Add(10*time.Minute), s.lastContact())

		time.Sleep(time.Minute)
		s.lose()
		assert.Equal(t, [][2]float64{{13, 13}}, minutes(), "the shift that lost a pod is not lengthened")
	})
}
