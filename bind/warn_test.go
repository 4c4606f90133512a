package bind

import (
	"strings"
	"testing"
)

func TestCrowdingGoesByUUIDAndHost(t *testing.T) {
	at := func(host, gpu, visible string) place {
		return place{Host: host, GPU: gpu, Visible: strings.Fields(visible)}
	}
	for _, c := range []struct {
		name, want string
		places     []place
	}{
		{"OneGPUATask", "", []place{at("a", "x", "x"), at("a", "y", "y")}},
		{"MoreRanksThanGPUs", "", []place{at("a", "x", "x y"), at("a", "y", "x y"), at("a", "x", "x y")}},
		{"MoreGPUsThanRanks", "", []place{at("a", "x", "x y z"), at("a", "y", "x y z")}},
		{"IdleOnAnotherHost", "", []place{at("a", "x", "x"), at("a", "x", "x"), at("b", "y", "y z")}},
		{"SameUUIDOnTwoHosts", "", []place{at("a", "x", "x y"), at("b", "x", "x y")}},
		{"Crowded", "ranks [1 2] share y on b while z idles", []place{at("a", "x", "x"), at("b", "y", "y z"), at("b", "y", "y z")}},
		{"IdleSeenByAThirdRank", "ranks [0 1] share x on a while z idles", []place{at("a", "x", "x"), at("a", "x", "x"), at("a", "y", "y z")}},
	} {
		if got, _, _ := strings.Cut(crowding(c.places), ":"); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}
