// The simulated CUDA driver and compiler: what their files share.
//
// It is as hostile as CUDA's rules allow. Queued work runs only when the host waits for it, and
// then no more than that wait demands, so a missing wait fails every time. Only work that
// is joint with another process may also run when that process waits for it.
#pragma once
#include <cstdint>
#include <cstring>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "kernel_abi.h"

namespace halogo_sim {

// The CUresult values in use.
enum Result {
  success = 0,
  invalid_value = 1,
  out_of_memory = 2,
  not_initialized = 3,
  no_device = 100,
  invalid_device = 101,
  invalid_image = 200,
  invalid_context = 201,
  invalid_handle = 400,
  illegal_state = 401,
  not_found = 500,
  not_ready = 600,
  illegal_address = 700,
  peer_access_already_enabled = 704,
  assertion_failed = 710,
  host_memory_registered = 712,
  launch_failed = 719,
  cooperative_too_large = 720,
  capture_unsupported = 900,
  capture_unjoined = 904,
  capture_isolation = 905,
  captured_event = 907,
  graph_update_failure = 910,
};

struct Device {
  size_t used = 0;
  unsigned peers = 0;       // the devices whose plain memory it reaches
  unsigned pool_peers = 0;  // the devices that reach its pooled memory
};
int ordinal(const Device* device);

constexpr int default_shared = 48 << 10;

long setting(const char* variable, long otherwise);
size_t memory_size();

// Call guards an entry point that needs a context: it takes the one lock and checks for a context and a fault.
struct Call {
  Call();
  std::unique_lock<std::mutex> lock;
  Device* device;
  Result result;
};
#define HALOGO_SIM_ENTER(call) \
  Call call;                   \
  if (call.result) return call.result

// As on a GPU, a fault is final: every later call returns it.
Result fault(Result code, const std::string& why);
Result faulted();

constexpr char poison = char(0xff);  // NaN as a float of either width
inline bool poisoned(const char* from, const char* to) { return from == to || (*from == poison && !memcmp(from, from + 1, to - from - 1)); }

// Block is one allocation. Queued work keeps a reference, which is how an early free is seen.
struct Block {
  Device* device;  // null for pinned memory
  char *mapping, *begin;
  size_t mapped, size;
  bool pooled = false, managed = false;
  bool registered = false;  // the program's own memory, which has no slack
  int file = -1;            // that other processes map
};

// Range is memory that one operation touches. Its block is null for ordinary host memory.
struct Range {
  std::shared_ptr<Block> block;
  char* begin;
  size_t size;
  bool writes;
};
Result find_range(uintptr_t address, size_t size, bool writes, Range* range);

// Runs work with the device memory of ranges open to it, and faults if it writes where it should not.
void with_access(const std::vector<Range>& ranges, const std::string& what, const std::function<void()>& work);

// Operations that run one after another share their system calls. While a Burst lives, an operation's memory stays open
// until the next one needs other memory, and the handlers for a kernel's crash stay in place. It needs the lock.
struct Burst {
  Burst();
  ~Burst();
  Burst(const Burst&) = delete;
};
void close_memory();
void restore_handlers();

// Launch is a kernel with all that it runs on.
struct Launch {
  std::shared_ptr<void> module;  // which it keeps loaded
  void* object;
  std::string name;
  Kernel kernel;
  uint3 grid, block;
  unsigned shared;
  std::vector<std::string> values;
  std::vector<Range> ranges;

  void set_arguments(void** params);
};
// Runs every thread of the launch, and faults where a GPU would, or might.
void run_grid(const Launch& launch);

// A Step does as much of some work as it can without waiting, and reports whether the work has ended or faulted.
// It runs under the lock, on any thread. No work is ever half done on a thread's stack, so a waiter can drop the lock.
using Step = std::function<bool()>;

// Operation is one piece of work: something plain, a launch, or work that is joint with other processes.
struct Operation {
  std::function<void()> plain;
  std::shared_ptr<Launch> launch;
  // This is called each time that the work is queued, also by a replay, and returns its step. It is given a step that
  // runs the work and all that it follows. Once the work has begun, its owner must drive it to the end, and then call
  // wake_waiters.
  std::function<Step(Step drive)> joint = nullptr;
};
// Returns the step of an operation that is not joint.
Step step_of(Operation operation);
void wake_waiters();

struct Node {
  Operation operation;
  std::set<Node*> after;
};

struct Graph {
  std::vector<std::unique_ptr<Node>> nodes;  // each after those that it follows
  std::set<struct Stream*> streams;          // while it is being captured
};

// Point is a place in a stream: all of its first `count` operations.
struct Point {
  std::shared_ptr<struct Stream> stream;
  uint64_t count = 0;

  bool reached() const;
  bool advance() const;  // a Step
};

struct Stream : std::enable_shared_from_this<Stream> {
  Device* device;
  int priority = 0;
  std::deque<Step> queue;
  uint64_t finished = 0;
  bool asked = false;
  std::vector<Range> declared;  // for the next launch

  std::shared_ptr<Graph> capture;
  std::vector<Node*> last;  // what the next captured operation follows

  // Queues the operation, or records it if the stream is capturing.
  void submit(Operation operation);
  Point end() { return {shared_from_this(), finished + queue.size()}; }
};
// Returns the stream if it is alive and, unless device is null, belongs to it.
Stream* find_stream(void* handle, Device* device);

// Loads a shared object from memory; returns null if it is none.
void* load_object(const char* bytes, size_t size);
std::string temp_pattern();

}  // namespace halogo_sim
