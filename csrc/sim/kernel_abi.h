// What a compiled program and the simulated driver know of each other. No standard header is
// used, as they would make each compile five times slower.
#pragma once

struct uint3 { unsigned x, y, z; };

namespace halogo_sim {

// The running thread. Each program has one, named halogo_sim_thread, which the driver fills in.
struct Thread {
  uint3 thread, block, block_dim, grid_dim;
  void (*sync_block)();
  // Waits for the lanes in mask, and returns the value that the given lane brought.
  unsigned long long (*exchange)(unsigned mask, unsigned long long value, int lane);
};

// A program's halogo_sim_shared has this many bytes, for extern __shared__.
constexpr int max_shared = 227 << 10;

// One entry of a program's table halogo_sim_kernels, which ends with a null function.
struct Kernel {
  void* function;
  void (*call)(void** args);
  const unsigned* sizes;  // of the parameters, then 0
};

// A "cubin" is this header and a shared object.
struct Image {
  char magic[8];
  unsigned long long size;
};
constexpr char image_magic[8] = "HALOSIM";

}  // namespace halogo_sim
