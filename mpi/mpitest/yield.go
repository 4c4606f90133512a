package mpitest

/*
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static int sleeps;
static void sleep_when_idle(void) { sleeps = 1; }

// Open MPI's waits and halogo's call this in a loop. In the test binary, it takes the place of the C library's.
__attribute__((weak)) int sched_yield(void) {
	if (!sleeps) return syscall(SYS_sched_yield);
	nanosleep(&(struct timespec){0, 20000}, NULL);
	return 0;
}
*/
import "C"

// sleepWhenIdle makes waiting ranks leave their cores. Ranks that only yield pass a core to and fro,
// while the rank that they wait for queues for another.
func sleepWhenIdle() { C.sleep_when_idle() }
