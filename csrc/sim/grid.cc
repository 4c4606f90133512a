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
#include <cfenv>
#include <cstdio>
#include <cstring>
#include <random>
#include <utility>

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
  Meeting meeting;
  unsigned mask = 0, idle_polls = 0;
  int source = 0;
  unsigned long long sent = 0, received = 0;
};

// The driver's lock is held throughout, so one set of these serves.
Place scheduler, creator;
auto& idle = *new std::vector<Fiber*>;
Fiber* starting;
Lane* running;
Lane *const *turn, *const *last_turn;  // what is left of the round
const Lane* first_lane;
int unfinished;
bool yielded;  // in this round
int stalls;    // how often threads have yielded since one ended, or an atomic changed memory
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
    running->state = Lane::done, unfinished--, stalls = 0;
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

// How a thread ends the grid. A crash jumps here with the number of its signal.
jmp_buf escape;
constexpr int stopped = -1;
Result stop_code;
char stop_reason[400];

[[noreturn]] void fail(const char* why) {
  stop_code = launch_failed;
  snprintf(stop_reason, sizeof stop_reason, "%s", why);
  _longjmp(escape, stopped);
}

void fail_assertion(const char* condition, const char* file, int line, const char* function) {
  const uint3 b = built_ins->block, t = built_ins->thread;
  fprintf(stderr, "%s:%d: %s: block: [%u,%u,%u], thread: [%u,%u,%u] Assertion `%s` failed.\n", file, line, function,
          b.x, b.y, b.z, t.x, t.y, t.z, condition);
  stop_code = assertion_failed;
  snprintf(stop_reason, sizeof stop_reason, " failed the assertion `%s` at %s:%d", condition, file, line);
  _longjmp(escape, stopped);
}

void set_rounding(Rounding mode) {
  constexpr int modes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_UPWARD, FE_DOWNWARD};
  fesetround(modes[int(mode)]);
}

// CUDA promises that each thread of a block makes progress, and nothing of the kind between blocks.
void poll(bool changed) {
  constexpr int polls_a_turn = 64, patience = 1 << 19;
  if (changed) stalls = 0;
  if (changed || ++running->idle_polls % polls_a_turn) return;
  if (++stalls > patience) fail(" deadlocked: it spins on memory that no thread of its block changes");
  yielded = true;
  pause(Lane::ready);
}

int sync_block(Meeting meeting, bool vote) {
  running->meeting = meeting, running->sent = vote;
  pause(Lane::at_block_barrier);
  return running->received;
}

unsigned long long sync_warp(Meeting meeting, unsigned mask, unsigned long long value, int source) {
  if (!(mask >> (running - first_lane) % warp & 1)) fail(" called a warp function with a mask that lacks the caller");
  running->meeting = meeting, running->mask = mask, running->sent = value, running->source = source;
  pause(Lane::at_warp_barrier);
  return running->received;
}

// Returns what a lane takes from its meeting with those of the warp that have arrived.
unsigned long long outcome(const Lane& own, const Lane* lanes, unsigned arrived) {
  if (own.meeting <= Meeting::shuffle_xor)
    return arrived >> own.source & 1 ? lanes[own.source].sent : ~0ull;  // undefined on a GPU
  unsigned voted = 0, same = 0;
  long long sum = 0, least = own.sent, greatest = own.sent, all = -1, any = 0, parity = 0;
  for (int j = 0; j < warp; j++) {
    if (!(arrived >> j & 1)) continue;
    const long long value = lanes[j].sent;
    voted |= unsigned(value != 0) << j;
    same |= unsigned(lanes[j].sent == own.sent) << j;
    sum += unsigned(value), least = std::min(least, value), greatest = std::max(greatest, value);
    all &= value, any |= value, parity ^= value;
  }
  switch (own.meeting) {
    case Meeting::ballot: return voted;
    case Meeting::match_any: return same;
    case Meeting::match_all: return same == arrived ? arrived : 0;
    case Meeting::add: return sum;
    case Meeting::least: return least;
    case Meeting::greatest: return greatest;
    case Meeting::all: return all;
    case Meeting::any: return any;
    default: return parity;
  }
}

// Frees each group of a warp's lanes whose members have all arrived or ended.
bool release_warp(Lane* lanes, int count) {
  bool released = false;
  for (int i = 0; i < count; i++) {
    if (lanes[i].state != Lane::at_warp_barrier) continue;
    unsigned mask = lanes[i].mask, arrived = 0, ended = count < warp ? ~0u << count : 0;
    for (int j = 0; j < count; j++) {
      const bool alike = lanes[j].mask == mask && lanes[j].meeting == lanes[i].meeting;
      if (lanes[j].state == Lane::at_warp_barrier && alike) arrived |= 1u << j;
      if (lanes[j].state == Lane::done) ended |= 1u << j;
    }
    if (mask & ~(arrived | ended)) continue;
    for (int j = 0; j < count; j++) {
      if (!(arrived >> j & 1)) continue;
      lanes[j].received = outcome(lanes[j], lanes, arrived);
      lanes[j].state = Lane::ready;
    }
    released = true;
  }
  return released;
}

// Frees the threads at the block's barrier, unless some wait at another.
bool release_block(std::vector<Lane>& lanes) {
  const Lane* previous = nullptr;
  int votes = 0;
  for (const Lane& lane : lanes) {
    if (lane.state == Lane::done) continue;
    if (lane.state == Lane::at_warp_barrier || (previous && previous->meeting != lane.meeting)) return false;
    previous = &lane, votes += lane.sent;
  }
  for (Lane& lane : lanes)
    if (lane.state == Lane::at_block_barrier) lane.state = Lane::ready, lane.received = votes;
  return true;
}

bool run_block(std::vector<Lane>& lanes, const std::vector<Lane*>& order) {
  const int count = unfinished = lanes.size();
  for (Lane& lane : lanes) lane.state = Lane::ready, lane.fiber = nullptr, lane.idle_polls = 0;
  first_lane = lanes.data();
  for (;;) {
    yielded = false;
    turn = order.data(), last_turn = turn + count;
    if (advance()) switch_to(scheduler, running_fiber()->resume);
    if (unfinished == 0) return true;
    bool released = false;
    for (int first = 0; first < count; first += warp) released |= release_warp(&lanes[first], std::min(warp, count - first));
    if (!released && !yielded && !release_block(lanes)) return false;
  }
}

// While a Trap lives, a crash on its thread ends the grid and not the process. Other threads keep Go's handlers.
struct Trap {
  static constexpr int signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGTRAP, SIGFPE};
  static inline struct sigaction saved[NSIG];
  static inline pthread_t owner;
  static inline volatile bool armed;
  static inline bool installed;

  static void handle(int signal, siginfo_t* info, void* context) {
    if (armed && pthread_equal(pthread_self(), owner)) _longjmp(escape, signal);
    if (saved[signal].sa_flags & SA_SIGINFO) return saved[signal].sa_sigaction(signal, info, context);
    sigaction(signal, &saved[signal], nullptr);  // and the instruction faults again
  }
  Trap() {
    struct sigaction action = {};
    action.sa_sigaction = handle, action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER;
    owner = pthread_self(), armed = true;
    if (std::exchange(installed, true)) return;
    for (int s : signals) sigaction(s, &action, &saved[s]);
  }
  ~Trap() { armed = false; }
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
  auto [fixed, fixed_size] = static_shared(launch.object);
  *built_ins = {{}, {}, launch.block, grid, fixed, fixed_size,
                sync_block, sync_warp, poll, set_rounding, fail, fail_assertion};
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

void restore_handlers() {
  if (!std::exchange(Trap::installed, false)) return;
  for (int s : Trap::signals) sigaction(s, &Trap::saved[s], nullptr);
}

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
  switch (_setjmp(escape)) {
    case 0:
      if (const char* why = run_blocks(launch, lanes, order)) fault(launch_failed, "kernel " + launch.name + why);
      break;
    case stopped: fault(stop_code, "kernel " + launch.name + stop_reason); break;
    case SIGFPE: fault(launch_failed, "kernel " + launch.name + " divided an integer by zero"); break;
    case SIGSEGV:
    case SIGBUS: fault(illegal_address, "kernel " + launch.name + " touched memory that was not passed to it"); break;
    default: fault(launch_failed, "kernel " + launch.name + " trapped, or made a misaligned access");
  }
  fflush(stdout);  // for printf, since a Go program ends without doing so
}

}  // namespace halogo_sim
