package solve

import "fmt"

// wrap names the call in which err arose.
func wrap(call string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("solve.%s: %w", call, err)
}
