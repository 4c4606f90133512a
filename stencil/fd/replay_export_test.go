package fd

// Eagerly takes n steps, each by its own launches.
func Eagerly(s *Step, n int) (err error) {
	for ; n > 0 && err == nil; n-- {
		err = s.impl.(interface{ once() error }).once()
	}
	return err
}
