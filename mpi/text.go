package mpi

// AllgatherText returns every rank's text, in the order of the ranks.
func AllgatherText(c *Comm, text string) ([]string, error) {
	if err := c.usable(); err != nil {
		return nil, wrap("AllgatherText", err)
	}
	if c.bridge != nil {
		return c.bridge.gatherText(text)
	}
	lengths := make([]int, c.size)
	if err := Allgather(c, lengths, []int{len(text)}); err != nil {
		return nil, err
	}
	width := 0
	for _, n := range lengths {
		width = max(width, n)
	}
	mine, all := make([]byte, width), make([]byte, width*c.size)
	copy(mine, text)
	if err := Allgather(c, all, mine); err != nil {
		return nil, err
	}
	texts := make([]string, c.size)
	for rank, n := range lengths {
		texts[rank] = string(all[rank*width:][:n])
	}
	return texts, nil
}
