// Runs a grid. Each thread is a fiber that goes as far as it can, up to its end or a barrier, before
// the next starts. Threads take turns in a scrambled order and blocks last to first, so a race shows every time.
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <algorithm>
#include <cstring>
#include <random>

#include "sim.h"

namespace halogo_sim {
namespace {

constexpr int warp = 32;

// Unlike swapcontext, these make no system call. The compiler's pair, where it has one, is the faster.
#ifdef __x86_64__
using Place = void* [5];
#define HALOGO_SIM_SAVE __builtin_setjmp
#define HALOGO_SIM_RESUME __builtin_longjmp
#else
using Place = jmp_buf;
#define HALOGO_SIM_SAVE _setjmp
#define HALOGO_SIM_RESUME _longjmp
#endif
[[noreturn]] __attribute__((noinline)) void jump_to(Place to) { HALOGO_SIM_RESUME(to, 1); }
__attribute__((noinline)) void switch_to(Place from, Place to) {
  if (!HALOGO_SIM_SAVE(from)) jump_to(to);
}

struct Fiber {
  Place resume;
};

struct Lane {
  enum State { ready, at_block_barrier, at_warp_barrier, done } state = ready;
  uint3 thread;
  Fiber* fiber = nullptr;
  unsigned mask = 0;
  int source = 0;
  unsigned long long sent = 0, received = 0;
};

// The driver's lock is held throughout, so one set of these serves.
Place scheduler, creator;
auto& idle = *new std::vector<Fiber*>;
Fiber* starting;
Lane* running;
Lane *const *turn, *const *last_turn;  // what is left of the round
int unfinished;
Thread* built_ins;
const Kernel* kernel;
void** arguments;

// Makes the round's next ready lane the running one, if there is any.
bool advance() {
  while (turn != last_turn) {
    running = *turn++;
    if (running->state != Lane::ready) continue;
    built_ins->thread = running->thread;
    return true;
  }
  return false;
}

// Threads that meet no barrier follow each other on one fiber, with no switch.
void fiber_main() {
  Fiber* const self = starting;
  switch_to(self->resume, creator);
  for (;;) {
    kernel->call(arguments);
    running->state = Lane::done, unfinished--;
    const bool more = advance();
    if (more && !running->fiber) {
      running->fiber = self;
      continue;
    }
    idle.push_back(self);
    switch_to(self->resume, more ? running->fiber->resume : scheduler);
  }
}

__attribute__((noinline)) Fiber* new_fiber() {
  constexpr size_t stack_size = 256 << 10;
  static size_t count;
  const size_t stagger = count++ * 17 % 1024 * 64;  // or the tops of all stacks would compete for the same cache sets
  ucontext_t context;
  getcontext(&context);
  context.uc_stack.ss_size = stack_size + stagger;
  context.uc_stack.ss_sp = mmap(nullptr, context.uc_stack.ss_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  makecontext(&context, fiber_main, 0);
  starting = new Fiber;
  if (!HALOGO_SIM_SAVE(creator)) setcontext(&context);
  return starting;
}

Fiber* running_fiber() {
  if (running->fiber) return running->fiber;
  if (idle.empty()) return running->fiber = new_fiber();
  running->fiber = idle.back();
  idle.pop_back();
  return running->fiber;
}

void pause(Lane::State state) {
  Fiber* self = running->fiber;
  running->state = state;
  switch_to(self->resume, advance() ? running_fiber()->resume : scheduler);
}

void sync_block() { pause(Lane::at_block_barrier); }

unsigned long long exchange(unsigned mask, unsigned long long value, int source) {
  running->mask = mask, running->sent = value, running->source = source;
  pause(Lane::at_warp_barrier);
  return running->received;
}

// Frees each group of a warp's lanes whose members have all arrived or ended.
bool release_warp(Lane* lanes, int count) {
  bool released = false;
  for (int i = 0; i < count; i++) {
    if (lanes[i].state != Lane::at_warp_barrier) continue;
    unsigned mask = lanes[i].mask, arrived = 0, ended = count < warp ? ~0u << count : 0;
    for (int j = 0; j < count; j++) {
      if (lanes[j].state == Lane::at_warp_barrier && lanes[j].mask == mask) arrived |= 1u << j;
      if (lanes[j].state == Lane::done) ended |= 1u << j;
    }
    if (mask & ~(arrived | ended)) continue;
    for (int j = 0; j < count; j++) {
      if (!(arrived >> j & 1)) continue;
      int source = lanes[j].source;
      lanes[j].received = arrived >> source & 1 ? lanes[source].sent : ~0ull;  // undefined on a GPU
      lanes[j].state = Lane::ready;
    }
    released = true;
  }
  return released;
}

bool run_block(std::vector<Lane>& lanes, const std::vector<Lane*>& order) {
  const int count = unfinished = lanes.size();
  for (Lane& lane : lanes) lane.state = Lane::ready, lane.fiber = nullptr;
  for (;;) {
    turn = order.data(), last_turn = turn + count;
    if (advance()) switch_to(scheduler, running_fiber()->resume);
    if (unfinished == 0) return true;
    bool released = false;
    for (int first = 0; first < count; first += warp) released |= release_warp(&lanes[first], std::min(warp, count - first));
    if (released) continue;
    for (Lane& lane : lanes) {
      if (lane.state == Lane::at_warp_barrier) return false;
      if (lane.state == Lane::at_block_barrier) lane.state = Lane::ready;
    }
  }
}

// While a Trap lives, a crash on its thread ends the grid and not the process. Other threads keep Go's handlers.
struct Trap {
  static constexpr int signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGTRAP};
  static inline struct sigaction saved[NSIG];
  static inline pthread_t owner;
  static inline volatile bool armed;
  static inline jmp_buf escape;

  static void handle(int signal, siginfo_t* info, void* context) {
    if (armed && pthread_equal(pthread_self(), owner)) _longjmp(escape, signal);
    if (saved[signal].sa_flags & SA_SIGINFO) return saved[signal].sa_sigaction(signal, info, context);
    sigaction(signal, &saved[signal], nullptr);  // and the instruction faults again
  }
  Trap() {
    struct sigaction action = {};
    action.sa_sigaction = handle, action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER;
    owner = pthread_self(), armed = true;
    for (int s : signals) sigaction(s, &action, &saved[s]);
  }
  ~Trap() {
    armed = false;
    for (int s : signals) sigaction(s, &saved[s], nullptr);
  }
};

// Returns this thread's copy of the program's thread-local data: its static shared memory.
std::pair<void*, size_t> static_shared(void* object) {
  std::pair<void*, size_t> found{dlsym(object, "halogo_sim_static_shared"), 0};  // which has the loader allocate it
  auto visit = [](dl_phdr_info* info, size_t, void* data) {
    auto& [address, size] = *static_cast<decltype(found)*>(data);
    for (int i = 0; i < info->dlpi_phnum; i++) {
      const auto& segment = info->dlpi_phdr[i];
      if (segment.p_type == PT_TLS && uintptr_t(address) - uintptr_t(info->dlpi_tls_data) < segment.p_memsz)
        return address = info->dlpi_tls_data, size = segment.p_memsz, 1;
    }
    return 0;
  };
  dl_iterate_phdr(visit, &found);
  return found;
}

// Returns what went wrong, or null.
const char* run_blocks(const Launch& launch, std::vector<Lane>& lanes, const std::vector<Lane*>& order) {
  const uint3 grid = launch.grid;
  built_ins = static_cast<Thread*>(dlsym(launch.object, "halogo_sim_thread"));
  *built_ins = {{}, {}, launch.block, grid, sync_block, exchange};
  auto [fixed, fixed_size] = static_shared(launch.object);
  auto dynamic = static_cast<char*>(dlsym(launch.object, "halogo_sim_shared"));
  const size_t watched = std::min<size_t>(launch.shared + 256, max_shared);
  for (uint64_t b = uint64_t(grid.x) * grid.y * grid.z; b-- > 0;) {
    built_ins->block = {unsigned(b % grid.x), unsigned(b / grid.x % grid.y), unsigned(b / grid.x / grid.y)};
    memset(fixed, poison, fixed_size);
    memset(dynamic, poison, watched);
    if (!run_block(lanes, order)) return " deadlocked: its threads wait at different barriers";
    if (!poisoned(dynamic + launch.shared, dynamic + watched)) return " wrote past the shared memory that its shape asks for";
  }
  return nullptr;
}

}  // namespace

void run_grid(const Launch& launch) {
  std::vector<void*> args;
  for (auto& value : launch.values) args.push_back(const_cast<char*>(value.data()));
  kernel = &launch.kernel, arguments = args.data();
  std::vector<Lane> lanes(launch.block.x * launch.block.y * launch.block.z);
  std::vector<Lane*> order;
  order.reserve(lanes.size());
  for (unsigned z = 0; z < launch.block.z; z++)
    for (unsigned y = 0; y < launch.block.y; y++)
      for (unsigned x = 0; x < launch.block.x; x++) order.emplace_back(&lanes[order.size()])->thread = {x, y, z};
  std::shuffle(order.begin(), order.end(), std::minstd_rand());

  Trap trap;
  switch (_setjmp(Trap::escape)) {
    case 0:
      if (const char* why = run_blocks(launch, lanes, order)) fault(launch_failed, "kernel " + launch.name + why);
      break;
    case SIGSEGV:
    case SIGBUS: fault(illegal_address, "kernel " + launch.name + " touched memory that was not passed to it"); break;
    default: fault(launch_failed, "kernel " + launch.name + " trapped, or made a misaligned access");
  }
}

}  // namespace halogo_sim
