// The simulated CUDA driver and compiler: what their files share.
//
// It is as hostile as CUDA's rules allow. Queued work runs only when the host waits for it, and
// then no more than that wait demands, so a missing wait fails every time.
#pragma once
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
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
  not_found = 500,
  not_ready = 600,
  illegal_address = 700,
  launch_failed = 719,
};

struct Device {
  size_t used = 0;
};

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

// Block is one allocation. Queued work keeps a reference, which is how an early free is seen.
struct Block {
  Device* device;  // null for pinned memory
  char *mapping, *begin;
  size_t mapped, size;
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

struct Stream : std::enable_shared_from_this<Stream> {
  Device* device;
  std::deque<std::function<void()>> queue;
  uint64_t finished = 0;
  std::vector<Range> declared;  // for the next launch
};
// Returns the stream if it is alive and, unless device is null, belongs to it.
Stream* find_stream(void* handle, Device* device);

// Runs every thread of a grid, and faults if they deadlock.
void run_grid(const std::string& name, const Kernel& kernel, Thread* state, uint3 grid, uint3 block, void** args);

// Loads a shared object from memory; returns null if it is none.
void* load_object(const char* bytes, size_t size);
std::string temp_pattern();

}  // namespace halogo_sim
