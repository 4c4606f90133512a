package element

// ProgramOf shows the tests what NVRTC gets for a kernel of the user's own.
var ProgramOf = KernelSpec[float32].program

// JoinLongest has plans take the longest chains until undo is called, each under the schedule that a turn picks.
func JoinLongest(turn int) (undo func()) {
	forcedPieces = func(all []piece) (chosen []piece) {
		for first := 0; ; first = chosen[len(chosen)-1].End {
			var longest []piece
			for _, p := range all {
				if p.First == first && len(longest) > 0 && p.End > longest[0].End {
					longest = nil
				}
				if p.First == first {
					longest = append(longest, p)
				}
			}
			if longest == nil {
				return chosen
			}
			chosen = append(chosen, longest[turn%len(longest)])
		}
	}
	return func() { forcedPieces = nil }
}
