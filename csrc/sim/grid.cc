// Runs a grid. Each thread is a fiber that goes as far as it can, up to its end or a barrier, before
// the next starts, so a missing barrier shows every time. Blocks run last to first, as no order is promised.
#undef _FORTIFY_SOURCE  // its longjmp refuses to change stacks
#include <setjmp.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <algorithm>

#include "sim.h"

namespace halogo_sim {
namespace {

constexpr int warp = 32;

struct Fiber {
  jmp_buf resume;
};

struct Lane {
  enum State { ready, at_block_barrier, at_warp_barrier, done } state = ready;
  Fiber* fiber = nullptr;
  unsigned mask = 0;
  unsigned long long sent = 0, received = 0;
  int source = 0;
};

// The driver's lock is held throughout, so one set of these serves.
jmp_buf scheduler;
auto& idle = *new std::vector<Fiber*>;
Fiber* starting;
Lane* running;
const Kernel* kernel;
void** arguments;

// Switches go through _setjmp, which unlike swapcontext makes no system call.
__attribute__((noinline)) void switch_to(jmp_buf from, jmp_buf to) {
  if (!_setjmp(from)) _longjmp(to, 1);
}

void pause(Lane::State state) {
  running->state = state;
  switch_to(running->fiber->resume, scheduler);
}

void fiber_main() {
  switch_to(starting->resume, scheduler);
  for (;;) {
    kernel->call(arguments);
    pause(Lane::done);
  }
}

Fiber* take_fiber() {
  if (!idle.empty()) {
    Fiber* fiber = idle.back();
    idle.pop_back();
    return fiber;
  }
  constexpr size_t stack_size = 256 << 10;
  ucontext_t context;
  getcontext(&context);
  context.uc_stack.ss_sp = mmap(nullptr, stack_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  context.uc_stack.ss_size = stack_size;
  makecontext(&context, fiber_main, 0);
  starting = new Fiber;
  if (!_setjmp(scheduler)) setcontext(&context);
  return starting;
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

bool run_block(std::vector<Lane>& lanes, Thread* state) {
  const uint3 dim = state->block_dim;
  const int count = lanes.size();
  std::fill(lanes.begin(), lanes.end(), Lane{});
  for (int left = count;;) {
    for (int i = 0; i < count; i++) {
      Lane& lane = lanes[i];
      if (lane.state != Lane::ready) continue;
      if (!lane.fiber) lane.fiber = take_fiber();
      state->thread = {i % dim.x, i / dim.x % dim.y, i / dim.x / dim.y};
      running = &lane;
      switch_to(scheduler, lane.fiber->resume);
      if (lane.state == Lane::done) idle.push_back(lane.fiber), left--;
    }
    if (left == 0) return true;
    bool released = false;
    for (int first = 0; first < count; first += warp) released |= release_warp(&lanes[first], std::min(warp, count - first));
    if (released) continue;
    for (Lane& lane : lanes) {
      if (lane.state == Lane::at_warp_barrier) return false;
      if (lane.state == Lane::at_block_barrier) lane.state = Lane::ready;
    }
  }
}

}  // namespace

void run_grid(const std::string& name, const Kernel& k, Thread* state, uint3 grid, uint3 block, void** args) {
  kernel = &k, arguments = args;
  *state = {{}, {}, block, grid, sync_block, exchange};
  std::vector<Lane> lanes(block.x * block.y * block.z);
  for (uint64_t b = uint64_t(grid.x) * grid.y * grid.z; b-- > 0;) {
    state->block = {unsigned(b % grid.x), unsigned(b / grid.x % grid.y), unsigned(b / grid.x / grid.y)};
    if (!run_block(lanes, state)) {
      fault(launch_failed, name + " deadlocked: its threads wait at different barriers");
      return;
    }
  }
}

}  // namespace halogo_sim
