package fd_test

import (
	"testing"

	"github.com/halogo/halogo/internal/testing/testjob"
)

func TestMain(m *testing.M) {
	testjob.AlternateTransports()
	m.Run()
}
