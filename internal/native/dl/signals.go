package dl

/*
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>

// The program defines sigaction and signal itself, so the dynamic linker sends every library's calls here.
// They go on to libc, unless a guard is open and a library would replace a handler that the process had.

extern char __ehdr_start[], etext[];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic int guards;
static struct sigaction kept[NSIG];  // as they were when the first guard opened, or the program has set them since

static int real_sigaction(int s, const struct sigaction *action, struct sigaction *old) {
	static int (*_Atomic next)(int, const struct sigaction *, struct sigaction *);
	if (!next) next = dlsym(RTLD_NEXT, "sigaction");
	return next(s, action, old);
}

static _Bool in_program(void *address) { return (char *)address >= __ehdr_start && (char *)address < etext; }

static _Bool refused(int s, void *caller) {
	return guards && s > 0 && s < NSIG && kept[s].sa_handler != SIG_DFL && !in_program(caller);
}

static void note(int s, void *caller) {
	if (guards && s > 0 && s < NSIG && in_program(caller)) real_sigaction(s, 0, &kept[s]);
}

__attribute__((weak)) int sigaction(int s, const struct sigaction *action, struct sigaction *old) {
	void *caller = __builtin_return_address(0);
	int result = real_sigaction(s, refused(s, caller) ? 0 : action, old);
	if (action && result == 0) note(s, caller);
	return result;
}

#define INTERPOSE(name)                                            \
	__attribute__((weak)) sighandler_t name(int s, sighandler_t handler) { \
		static sighandler_t (*_Atomic next)(int, sighandler_t);          \
		void *caller = __builtin_return_address(0);                      \
		if (refused(s, caller)) return kept[s].sa_handler;               \
		if (!next) next = dlsym(RTLD_NEXT, #name);                       \
		handler = next(s, handler);                                      \
		note(s, caller);                                                 \
		return handler;                                                  \
	}
INTERPOSE(signal)
INTERPOSE(__sysv_signal)  // what signal means in strict ISO C

static void open_guard(void) {
	pthread_mutex_lock(&lock);
	for (int s = 1; s < NSIG && !guards; s++) real_sigaction(s, 0, &kept[s]);
	guards++;
	pthread_mutex_unlock(&lock);
}

// What has found a way round the functions above is undone here.
static void close_guard(void) {
	pthread_mutex_lock(&lock);
	for (int s = 1; s < NSIG; s++) {
		struct sigaction now;
		if (kept[s].sa_handler == SIG_DFL || real_sigaction(s, 0, &now) != 0) continue;
		// Go's handler, put back without SA_ONSTACK, is as fatal as a foreign one.
		if (now.sa_handler != kept[s].sa_handler || now.sa_flags != kept[s].sa_flags) real_sigaction(s, &kept[s], 0);
	}
	guards--;
	pthread_mutex_unlock(&lock);
}
*/
import "C"

// GuardSignals keeps C libraries, on any thread, from replacing the process's signal handlers until end is called.
// UCX and MPICH take over SIGSEGV, SIGHUP and SIGUSR1, after which a recoverable panic or signal.Notify would kill
// the process. NVRTC exits on a SIGTERM during a compile, so putting the handlers back afterwards is too late.
// Guards may overlap, and package os/signal works as ever meanwhile.
func GuardSignals() (end func()) {
	C.open_guard()
	return func() { C.close_guard() }
}

// KeepSignals runs f under GuardSignals.
func KeepSignals(f func()) {
	defer GuardSignals()()
	f()
}
