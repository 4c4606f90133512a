package fd

// repeat does n steps.
func (s *step[T]) repeat(n int) error {
	err := s.usable()
	if err == nil && s.blocking != nil && n > 1 {
		n, err = s.blocking.passes(n)
	}
	for ; n > 0 && err == nil; n-- {
		err = s.once()
	}
	return err
}

// once does one step by its own launches.
func (s *step[T]) once() error {
	s.sample(s.numbers[:])
	if err := s.queue(s.grid.Stream(), &s.numbers); err != nil {
		return err
	}
	s.clock.tick()
	return nil
}
