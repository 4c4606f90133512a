package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// flowTable sets each run of examples/flow beside PyFR's. It refuses a pair that has not reached the same flow.
func flowTable(m *measurements) (string, error) {
	all := m.results("flow", "")
	var rows string
	for _, r := range m.section("flow") {
		for _, b := range r.Results {
			i := slices.IndexFunc(all, func(p result) bool { return p.Peer != "" && p.Case == b.Case })
			if b.Peer != "" || i < 0 {
				continue
			}
			peer, tolerance := all[i], 1e-9
			if strings.HasSuffix(b.Case, "float32") {
				tolerance = 1e-4
			}
			if !(math.Abs(b.Kinetic-peer.Kinetic) < tolerance*peer.Kinetic) {
				return "", fmt.Errorf("on %s, the kinetic energy is %v, and %s's %v",
					b.Case, b.Kinetic, peer.Peer, peer.Kinetic)
			}
			var memory string
			if b.DeviceBytes > 0 {
				memory = figure(b.DeviceBytes/1e9) + " and " + figure(peer.DeviceBytes/1e9)
			}
			rows += row(b.Case, r.Device, duration(b.Seconds), figure(b.Freedoms), figure(peer.Freedoms),
				figure(peer.Seconds/b.Seconds), memory)
		}
	}
	return table(rows, "Case", "On", "A step", "GDoF/s", "PyFR's", "Times as fast", "GB on the device, and PyFR's")
}
