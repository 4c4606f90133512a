package wave

import (
	"regexp"
	"strings"
)

const foot, surveyFoot = 0.3048, 1200.0 / 3937

// The units of length in metres, and of time in seconds.
var (
	lengths = map[string]float64{
		"m": 1, "meter": 1, "metre": 1, "km": 1e3, "kms": 1e3, "kilometer": 1e3, "kilometre": 1e3,
		"dm": 0.1, "cm": 0.01, "centimeter": 0.01, "centimetre": 0.01, "mm": 1e-3, "millimeter": 1e-3, "millimetre": 1e-3,
		"ft": foot, "foot": foot, "feet": foot, "kft": 1e3 * foot, "ftus": surveyFoot, "usft": surveyFoot,
		"inch": foot / 12, "inches": foot / 12, "yd": 3 * foot, "yard": 3 * foot, "fathom": 6 * foot,
		"mi": 5280 * foot, "mile": 5280 * foot, "nmi": 1852,
	}
	durations = map[string]float64{
		"s": 1, "sec": 1, "second": 1, "ms": 1e-3, "msec": 1e-3, "millisecond": 1e-3,
		"us": 1e-6, "µs": 1e-6, "μs": 1e-6, "microsecond": 1e-6, "ns": 1e-9,
	}
)

// unitIn looks up a unit, which may be a plural. It returns 0 if there is no such unit.
func unitIn(units map[string]float64, name string) float64 {
	name = strings.ToLower(strings.TrimSpace(name))
	if singular := strings.TrimSuffix(name, "s"); units[name] == 0 && len(singular) > 2 {
		name = singular
	}
	return units[name]
}

// speedUnit matches "km/s", "feet per second", "m s-1", "m.s^-1", "ms-1" and the like.
var speedUnit = regexp.MustCompile(
	`(?i)^[\s\[(]*(\pL+?)(?:(?:\s*/\s*|[ _]per[ _])(\pL+)|(?:[ .*·]+(\pL+)|(s))(?:\^|\*\*)?[{(]?(?:-1|⁻¹)}?)[\s\])]*$`)

// metresASecond returns the size of a unit of speed, or 0 if the text is none.
func metresASecond(unit string) float64 {
	match := speedUnit.FindStringSubmatch(unit)
	if match == nil {
		return 0
	}
	duration := unitIn(durations, match[2]+match[3]+match[4])
	if duration == 0 {
		return 0
	}
	return unitIn(lengths, match[1]) / duration
}
