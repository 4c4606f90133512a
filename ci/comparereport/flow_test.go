package main

import (
	"strings"
	"testing"

	"github.com/halogo/halogo/internal/testing/must"
)

func TestAFlowIsComparedOnlyWithTheSameFlow(t *testing.T) {
	ours := result{Case: "8 hexahedra, float64", Seconds: 0.02, Freedoms: 3, Kinetic: 0.125, DeviceBytes: 1e9}
	theirs := result{Case: ours.Case, Peer: "PyFR", Seconds: 0.03, Freedoms: 2, Kinetic: 0.125, DeviceBytes: 2e9}
	m := &measurements{Runs: []run{
		{Section: "flow", Device: "a card", Results: []result{ours}},
		{Section: "flow", Results: []result{theirs}},
	}}
	if text := must.Get(flowTable(m)); !strings.HasSuffix(text, "| a card | 20.0 ms | 3.00 | 2.00 | 1.50 | 1.00 and 2.00 |\n") {
		t.Errorf("the table is\n%s", text)
	}
	m.Runs[1].Results[0].Kinetic += 1e-8
	must.Say(t, must.Err(flowTable(m)), "kinetic energy")
}
