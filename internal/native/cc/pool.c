// The threads that run compiled kernels. They spin briefly between runs, as steps follow each other closely.
#define _GNU_SOURCE
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { most_workers = 1024, spin_nanoseconds = 100000 };
enum { idle, called, asleep };

typedef void function(void **args, long part, long parts, long worker);

static struct worker {
  _Alignas(128) atomic_int state;
  atomic_long next;  // of its share of the parts
  long end;
} pool[most_workers];

static struct {
  function *f;
  void **args;
  long parts, workers;
} job;

static pthread_mutex_t one_job = PTHREAD_MUTEX_INITIALIZER;
static long started = 1;  // the caller is worker 0
static _Alignas(128) atomic_long busy;

static void work(long me) {
  for (long n = 0; n < job.workers; n++) {
    struct worker *w = &pool[(me + n) % job.workers];
    while (atomic_load_explicit(&w->next, memory_order_relaxed) < w->end) {
      const long part = atomic_fetch_add(&w->next, 1);
      if (part < w->end) job.f(job.args, part, job.parts, me);
    }
  }
}

static int64_t now(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return t.tv_sec * INT64_C(1000000000) + t.tv_nsec;
}

static void await_call(struct worker *w) {
  for (const int64_t until = now() + spin_nanoseconds; now() < until;)
    if (atomic_load(&w->state) == called) return;
  int expected = idle;
  if (!atomic_compare_exchange_strong(&w->state, &expected, asleep)) return;
  while (atomic_load(&w->state) == asleep) syscall(SYS_futex, &w->state, FUTEX_WAIT_PRIVATE, asleep, 0, 0, 0);
}

static void *serve(void *worker) {
  for (struct worker *w = worker;;) {
    await_call(w);
    work(w - pool);
    atomic_store(&w->state, idle);
    atomic_fetch_sub(&busy, 1);
  }
  return 0;
}

// The new threads block all signals, which leaves those to Go. If the system has no more threads, fewer do the work.
static void start(long workers) {
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  for (pthread_t thread; started < workers && pthread_create(&thread, 0, serve, &pool[started]) == 0; started++)
    pthread_detach(thread);
  pthread_sigmask(SIG_SETMASK, &before, 0);
}

void halogo_run(void *f, uintptr_t *args, long parts, long workers) {
  if (workers > parts) workers = parts;
  if (workers > most_workers) workers = most_workers;
  if (workers <= 1) {
    for (long part = 0; part < parts; part++) ((function *)f)((void **)args, part, parts, 0);
    return;
  }
  pthread_mutex_lock(&one_job);
  if (started < workers) start(workers);
  if (workers > started) workers = started;
  job.f = (function *)f, job.args = (void **)args, job.parts = parts, job.workers = workers;
  for (long w = 0; w < workers; w++) {
    atomic_store(&pool[w].next, parts * w / workers);
    pool[w].end = parts * (w + 1) / workers;
  }
  atomic_store(&busy, workers - 1);
  for (long w = 1; w < workers; w++)
    if (atomic_exchange(&pool[w].state, called) == asleep)
      syscall(SYS_futex, &pool[w].state, FUTEX_WAKE_PRIVATE, 1, 0, 0, 0);
  work(0);
  for (const int64_t until = now() + spin_nanoseconds; atomic_load(&busy) > 0;)
    if (now() > until) sched_yield();
  pthread_mutex_unlock(&one_job);
}

void halogo_touch(void **args, long part, long parts, long worker) {
  const long page = 4096, bytes = (long)args[1];
  volatile char *memory = args[0];
  for (long at = bytes / parts * part; at < bytes / parts * (part + 1); at += page) memory[at] = 0;
}
