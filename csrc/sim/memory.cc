// Allocations and copies. Device memory is closed to the host, except while an operation runs on it.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "sim.h"

namespace halogo_sim {
namespace {

const size_t page = sysconf(_SC_PAGESIZE);
auto& blocks = *new std::map<char*, std::shared_ptr<Block>>;

size_t round_up(size_t n, size_t unit) { return (n + unit - 1) / unit * unit; }

// A mapping is a closed page, poisoned slack, the block, slack up to 256 bytes, and a closed page.
void protect(const Block& b, int access) { mprotect(b.mapping + page, b.mapped - 2 * page, access); }

// The other blocks stay open from their allocation on.
bool guarded(const Block& b) {
  static const bool host_access = setting("HALOGO_SIM_HOST_ACCESS", 0);
  return b.device && !b.managed && !host_access;
}

bool slack_intact(const Block& b) {
  return b.registered || poisoned(b.mapping + page, b.begin) && poisoned(b.begin + b.size, b.mapping + b.mapped - page);
}

Result allocate(Device* device, size_t size, char** address) {
  if (size == 0) return invalid_value;
  if (size > memory_size() - (device ? device->used : 0)) return out_of_memory;
  size_t padded = round_up(size, 256), mapped = round_up(padded + 256, page) + 2 * page;
  char* mapping = static_cast<char*>(mmap(nullptr, mapped, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  if (mapping == MAP_FAILED) return out_of_memory;
  auto block = std::make_shared<Block>(Block{device, mapping, mapping + mapped - page - padded, mapped, size});
  // Opening a block takes time for each of its pages, so a large one asks for large pages.
  if (size >= 4 << 20) madvise(mapping, mapped, MADV_HUGEPAGE);
  protect(*block, PROT_READ | PROT_WRITE);
  memset(mapping + page, poison, mapped - 2 * page);
  if (guarded(*block)) protect(*block, PROT_NONE);
  if (device) device->used += size;
  blocks[*address = block->begin] = block;
  return success;
}

Result release(char* address, bool on_device) {
  auto found = blocks.find(address);
  if (found == blocks.end() || bool(found->second->device) != on_device) return invalid_value;
  if (found->second.use_count() > 1) return fault(illegal_address, "memory was freed before the queued work that uses it");
  close_memory();
  Block& b = *found->second;
  if (b.device) b.device->used -= b.size;
  if (!b.registered) munmap(b.mapping, b.mapped);
  if (b.file >= 0) close(b.file);
  blocks.erase(found);
  return success;
}

// Watch is a copy of bytes that an operation must leave alone.
struct Watch {
  const char* begin;
  std::string bytes;
};

// Returns the parts of the read-only ranges that no other range may write. The rest of a block is
// not watched: the host or MPI may be using it meanwhile.
std::vector<Watch> watch(const std::vector<Range>& ranges) {
  std::multimap<char*, char*> writable;
  for (const Range& r : ranges)
    if (r.writes) writable.emplace(r.begin, r.begin + r.size);
  std::vector<Watch> watches;
  for (const Range& r : ranges) {
    if (r.writes) continue;
    char *at = r.begin, *end = r.begin + r.size;
    for (auto [from, to] : writable) {
      if (from > at && at < end) watches.push_back({at, std::string(at, std::min(from, end))});
      at = std::max(at, to);
    }
    if (at < end) watches.push_back({at, std::string(at, end)});
  }
  return watches;
}

auto& open_blocks = *new std::vector<const Block*>;  // the guarded ones

// Opens the blocks of the ranges, and closes all others.
void open_only(const std::vector<Range>& ranges) {
  const auto has = [](const auto& list, const Block* b) { return std::count(list.begin(), list.end(), b) > 0; };
  std::vector<const Block*> wanted;
  for (const Range& r : ranges)
    if (r.block && guarded(*r.block) && !has(wanted, r.block.get())) wanted.push_back(r.block.get());
  for (const Block* b : open_blocks)
    if (!has(wanted, b)) protect(*b, PROT_NONE);
  for (const Block* b : wanted)
    if (!has(open_blocks, b)) protect(*b, PROT_READ | PROT_WRITE);
  open_blocks.swap(wanted);
}

// Queues work that is known to stay inside its ranges.
Result enqueue(Call& call, void* handle, std::vector<Range> ranges, std::function<void()> work) {
  Stream* stream = find_stream(handle, call.device);
  if (!stream) return invalid_handle;
  auto opened = [=] {
    const Burst burst;
    open_only(ranges);
    work();
  };
  stream->submit({opened, {}});
  return success;
}

}  // namespace

Result find_range(uintptr_t address, size_t size, bool writes, Range* range) {
  char* begin = reinterpret_cast<char*>(address);
  *range = {nullptr, begin, size, writes};
  auto after = blocks.upper_bound(begin);
  if (after == blocks.begin()) return success;
  const auto& block = std::prev(after)->second;
  if (begin >= block->mapping + block->mapped) return success;
  range->block = block;
  return begin + size <= block->begin + block->size ? success : invalid_value;
}

void with_access(const std::vector<Range>& ranges, const std::string& what, const std::function<void()>& work) {
  const Burst burst;
  open_only(ranges);
  auto watches = watch(ranges);
  work();
  for (const Watch& w : watches)
    if (memcmp(w.begin, w.bytes.data(), w.bytes.size()) != 0)
      fault(illegal_address, what + " changed an argument declared read-only");
  for (const Range& r : ranges)
    if (r.block && !slack_intact(*r.block)) fault(illegal_address, what + " wrote outside an allocation");
}

void close_memory() { open_only({}); }

extern "C" {

Result cuMemGetInfo_v2(size_t* free, size_t* total) {
  HALOGO_SIM_ENTER(call);
  *total = memory_size();
  *free = *total - call.device->used;
  return success;
}

Result cuMemAlloc_v2(char** address, size_t size) {
  HALOGO_SIM_ENTER(call);
  return allocate(call.device, size, address);
}

Result cuMemHostAlloc(char** address, size_t size, unsigned) {
  HALOGO_SIM_ENTER(call);
  return allocate(nullptr, size, address);
}

Result cuMemFree_v2(char* address) {
  HALOGO_SIM_ENTER(call);
  return release(address, true);
}

Result cuMemFreeHost(char* address) {
  HALOGO_SIM_ENTER(call);
  return release(address, false);
}

Result cuMemHostRegister_v2(char* address, size_t size, unsigned) {
  HALOGO_SIM_ENTER(call);
  auto after = blocks.lower_bound(address + size);
  if (after != blocks.begin() && address < std::prev(after)->first + std::prev(after)->second->size) return host_memory_registered;
  blocks[address] = std::make_shared<Block>(Block{nullptr, address, address, size, size});
  blocks[address]->registered = true;
  return success;
}

Result cuMemHostUnregister(char* address) { return cuMemFreeHost(address); }

Result cuMemHostGetDevicePointer_v2(char** seen, char* address, unsigned) {
  *seen = address;
  return success;
}

Result cuMemAllocManaged(char** address, size_t size, unsigned) {
  HALOGO_SIM_ENTER(call);
  if (Result r = allocate(call.device, size, address)) return r;
  blocks[*address]->managed = true;
  protect(*blocks[*address], PROT_READ | PROT_WRITE);
  return success;
}

struct Location {
  int type, id;
};

Result cuMemPrefetchAsync_v2(uintptr_t address, size_t size, Location to, unsigned, void* stream) {
  HALOGO_SIM_ENTER(call);
  Range range;
  if (find_range(address, size, false, &range) || !range.block || !range.block->managed || to.type < 1 || to.type > 2) return invalid_value;
  return enqueue(call, stream, {range}, [] {});
}

// A block that is shared moves into a file in memory, which the other process finds among this one's.
struct Shared {
  long process, file;
  size_t size, unused[5];
};

static bool map_file(const Block& b, int file) {
  return mmap(b.mapping + page, b.mapped - 2 * page, guarded(b) ? PROT_NONE : PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0) != MAP_FAILED;
}

Result cuIpcGetMemHandle(Shared* handle, char* address) {
  HALOGO_SIM_ENTER(call);
  if (!blocks.count(address)) return invalid_value;
  Block& b = *blocks[address];
  if (!b.device || b.pooled || b.managed) return invalid_value;
  if (b.file < 0) {
    const ssize_t bytes = b.mapped - 2 * page;
    b.file = memfd_create("halogo-sim", MFD_CLOEXEC);
    protect(b, PROT_READ | PROT_WRITE);
    if (write(b.file, b.mapping + page, bytes) != bytes || !map_file(b, b.file)) return out_of_memory;
  }
  *handle = {getpid(), b.file, b.size, {}};
  return success;
}

Result cuIpcOpenMemHandle_v2(char** address, Shared handle, unsigned) {
  HALOGO_SIM_ENTER(call);
  const int file = open(("/proc/" + std::to_string(handle.process) + "/fd/" + std::to_string(handle.file)).c_str(), O_RDWR | O_CLOEXEC);
  if (file < 0) return invalid_handle;
  Result result = allocate(call.device, handle.size, address);
  if (!result && !map_file(*blocks[*address], file)) result = out_of_memory;
  close(file);
  return result;
}

Result cuIpcCloseMemHandle(char* address) { return cuMemFree_v2(address); }

Result cuMemsetD8Async(uintptr_t dst, unsigned char value, size_t size, void* stream) {
  HALOGO_SIM_ENTER(call);
  Range to;
  if (find_range(dst, size, true, &to)) return invalid_value;
  return enqueue(call, stream, {to}, [=, p = to.begin] { memset(p, value, size); });
}

Result cuMemcpyAsync(uintptr_t dst, uintptr_t src, size_t size, void* stream) {
  HALOGO_SIM_ENTER(call);
  Range to, from;
  if (find_range(dst, size, true, &to) || find_range(src, size, false, &from)) return invalid_value;
  return enqueue(call, stream, {to, from}, [=, p = to.begin, q = from.begin] { memmove(p, q, size); });
}

struct Copy3D {
  struct Side {
    size_t x, y, z, level;
    int type;
    void* host;
    char* device;
    void* unused[2];
    size_t pitch, height;
  } from, to;
  size_t width, height, depth;
};

Result cuMemcpy3DAsync_v2(const Copy3D* request, void* stream) {
  HALOGO_SIM_ENTER(call);
  const Copy3D c = *request;
  auto row = [](const Copy3D::Side& s, size_t plane, size_t y) { return s.device + (plane * s.height + y) * s.pitch; };
  std::vector<Range> ranges(2);
  for (int i : {0, 1}) {
    const auto& side = i ? c.to : c.from;
    if (side.pitch < c.width || side.height < c.height || side.x || side.y || side.z) return invalid_value;
    size_t size = row(side, c.depth - 1, c.height - 1) + c.width - side.device;
    if (find_range(uintptr_t(side.device), size, i, &ranges[i])) return invalid_value;
  }
  return enqueue(call, stream, ranges, [=] {
    for (size_t plane = 0; plane < c.depth; plane++)
      for (size_t y = 0; y < c.height; y++) memmove(row(c.to, plane, y), row(c.from, plane, y), c.width);
  });
}

Result cuPointerGetAttribute(void* value, int attribute, uintptr_t address) {
  HALOGO_SIM_ENTER(call);
  Range range;
  if (find_range(address, 1, false, &range) || !range.block) return invalid_value;
  const Block& b = *range.block;
  switch (attribute) {
    case 2: *static_cast<int*>(value) = b.device ? 2 : 1; break;  // memory type
    case 9: *static_cast<int*>(value) = b.device ? ordinal(b.device) : 0; break;
    case 11: *static_cast<char**>(value) = b.begin; break;
    case 12: *static_cast<size_t*>(value) = b.size; break;
    case 16: {  // whether the current device may read and write it
      bool own = !b.device || b.device == call.device;
      bool reached = own || (b.pooled ? b.device->pool_peers >> ordinal(call.device) : call.device->peers >> ordinal(b.device)) & 1;
      *static_cast<int*>(value) = reached ? 3 : 0;
      break;
    }
    default: return invalid_value;
  }
  return success;
}

// A pool keeps nothing here. What is hostile about it is that memory is poisoned when its stream
// gets to the allocation, and gone when it gets to the free.
Result cuMemPoolCreate(Device** pool, const void*) {
  HALOGO_SIM_ENTER(call);
  *pool = call.device;
  return success;
}

Result cuMemPoolSetAttribute(Device*, int, void*) { return success; }

Result cuMemPoolSetAccess(Device* pool, const int (*access)[3], size_t count) {
  HALOGO_SIM_ENTER(call);
  for (size_t i = 0; i < count; i++) {
    const auto [type, device, flags] = access[i];
    if (type != 1 || flags != 3) return invalid_value;
    pool->pool_peers |= 1u << device;
  }
  return success;
}

Result cuMemPoolTrimTo(Device*, size_t) { return success; }

Result cuMemAllocFromPoolAsync(char** address, size_t size, Device* pool, void* stream) {
  HALOGO_SIM_ENTER(call);
  if (Result r = allocate(pool, size, address)) return r;
  blocks[*address]->pooled = true;
  return enqueue(call, stream, {{blocks[*address], *address, size, true}}, [=, p = *address] { memset(p, poison, size); });
}

Result cuMemFreeAsync(char* address, void* handle) {
  HALOGO_SIM_ENTER(call);
  Stream* stream = find_stream(handle, call.device);
  if (!stream) return invalid_handle;
  if (!blocks.count(address)) return invalid_value;
  stream->submit({[=] { release(address, true); }, {}});
  return success;
}

}  // extern "C"
}  // namespace halogo_sim
