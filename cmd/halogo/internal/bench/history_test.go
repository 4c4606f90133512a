package bench

import (
	"strings"
	"testing"

	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testjob"
)

func TestHistoryPassesItsValueChecks(t *testing.T) {
	results := must.Get(history(testjob.GPU(t), 8))
	if len(results) != 4 || !strings.Contains(results[1].Case, "backward, loading 40 of 40 steps") {
		t.Fatalf("the results are %+v", results)
	}
	for _, r := range results {
		if r.Baseline == "" || !(r.BaselineSeconds > 0 && r.Rate > 0) {
			t.Errorf("%+v has no baseline or no rate", r)
		}
	}
}
