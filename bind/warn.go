package bind

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/halogo/halogo/mpi"
)

const lateText = "MPI was started before the GPU had its context"

// place is where a rank computes. GPUs go by UUID, since under Slurm's --gpus-per-task each rank's is its device 0.
type place struct {
	Host    string
	GPU     string
	Visible []string
	Late    bool // MPI ran before the rank took its GPU
}

// warn has rank 0 print what is legal but slow about the ranks' places. It is collective.
func warn(world *mpi.Comm, mine place) error {
	text, _ := json.Marshal(mine) // strings cannot fail
	texts, err := mpi.AllgatherText(world, string(text))
	if err != nil || world.Rank() != 0 {
		return err
	}
	places := make([]place, len(texts))
	for rank, text := range texts {
		if err := json.Unmarshal([]byte(text), &places[rank]); err != nil {
			return err
		}
	}
	if slices.ContainsFunc(places, func(p place) bool { return p.Late }) {
		say("warning: " + lateText + ", so device memory may have to be staged: let bind start MPI")
	}
	if text := crowding(places); text != "" {
		say("warning: " + text)
	}
	return nil
}

// crowding describes the first GPU that ranks share while one that a rank of their host can see idles, if there is one.
func crowding(places []place) string {
	type gpu struct{ host, uuid string }
	users := map[gpu][]int{}
	for rank, p := range places {
		users[gpu{p.Host, p.GPU}] = append(users[gpu{p.Host, p.GPU}], rank)
	}
	idle := map[string]string{}
	for _, p := range places {
		if i := slices.IndexFunc(p.Visible, func(uuid string) bool { return users[gpu{p.Host, uuid}] == nil }); i >= 0 {
			idle[p.Host] = p.Visible[i]
		}
	}
	for _, p := range places {
		if ranks := users[gpu{p.Host, p.GPU}]; len(ranks) > 1 && idle[p.Host] != "" {
			return fmt.Sprintf("ranks %v share %s on %s while %s idles: check %s and CUDA_VISIBLE_DEVICES",
				ranks, p.GPU, p.Host, idle[p.Host], gpuEnv)
		}
	}
	return ""
}
