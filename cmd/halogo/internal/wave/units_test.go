package wave

import (
	"math"
	"testing"
)

func TestUnitsOfSpeed(t *testing.T) {
	for want, spellings := range map[float64][]string{
		1:      {"m/s", "M/S", "m s-1", "m.s^-1", "m s**-1", "ms-1", "m·s⁻¹", "meters/second", "metres per sec"},
		1000:   {"km/s", "km s-1", "kms-1", "kilometer_per_second", "m/ms", "mm/us", "mm/µs", "km s^{-1}"},
		0.3048: {"ft/s", "[ft / s]", "feet/sec", "foot per second"},
		304.8:  {"kft/s"},
		0:      {"", "m", "s/m", "us/ft", "kg/m3", "m/s2", "m/s^2", "m2/s2", "1", "km/fortnight", "100 m/s"},
	} {
		for _, unit := range spellings {
			if got := metresASecond(unit); math.Abs(got-want) > 1e-15*want {
				t.Errorf("%q is %v m/s, not %v", unit, want, got)
			}
		}
	}
}
