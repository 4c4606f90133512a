// Modules and launches.
#include <dlfcn.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <map>

#include "sim.h"

namespace halogo_sim {
namespace {

struct Module {
  Device* device;
  void* object;
};

struct Function {
  void* module;
  std::string name;
  Kernel kernel;
};

auto& modules = *new std::map<void*, std::shared_ptr<Module>>;
auto& functions = *new std::map<void*, std::unique_ptr<Function>>;

}  // namespace

std::string temp_pattern() {
  const char* dir = getenv("TMPDIR");
  return std::string(dir && *dir ? dir : "/tmp") + "/halogo-sim-XXXXXX";
}

void* load_object(const char* bytes, size_t size) {
  std::string path = temp_pattern();
  int fd = mkstemp(path.data());
  if (fd < 0) return nullptr;
  bool whole = write(fd, bytes, size) == ssize_t(size);
  close(fd);
  void* object = whole ? dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL) : nullptr;
  unlink(path.c_str());
  return object;
}

extern "C" {

Result cuModuleLoadData(void** handle, const char* bytes) {
  HALOGO_SIM_ENTER(call);
  if (strncmp(bytes, image_magic, sizeof image_magic) != 0) return invalid_image;
  Image image;
  memcpy(&image, bytes, sizeof image);
  void* object = load_object(bytes + sizeof image, image.size);
  if (!object) return invalid_image;
  auto module = std::make_shared<Module>(Module{call.device, object});
  modules[*handle = module.get()] = module;
  return success;
}

Result cuModuleUnload(void* handle) {
  HALOGO_SIM_ENTER(call);
  auto found = modules.find(handle);
  if (found == modules.end()) return invalid_handle;
  if (found->second.use_count() > 1) return fault(launch_failed, "a module was unloaded before its queued launches");
  for (auto f = functions.begin(); f != functions.end();) f = f->second->module == handle ? functions.erase(f) : std::next(f);
  dlclose(found->second->object);
  modules.erase(found);
  return success;
}

Result cuModuleGetFunction(void** handle, void* module, const char* name) {
  HALOGO_SIM_ENTER(call);
  auto found = modules.find(module);
  if (found == modules.end()) return invalid_handle;
  void* object = found->second->object;
  void* address = dlsym(object, name);
  for (auto k = static_cast<Kernel*>(dlsym(object, "halogo_sim_kernels")); k->function; k++)
    if (k->function == address) {
      auto function = new Function{module, name, *k};
      functions[*handle = function].reset(function);
      return success;
    }
  return not_found;
}

void cuSimDeclare(void* handle, uintptr_t address, size_t size, int writes) {
  Call call;
  Range range;
  Stream* stream = find_stream(handle, nullptr);
  if (stream && !find_range(address, size, writes, &range) && range.block) stream->declared.push_back(range);
}

Result cuLaunchKernel(void* handle, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
                      unsigned, void* stream_handle, void** params, void**) {
  HALOGO_SIM_ENTER(call);
  Stream* stream = find_stream(stream_handle, call.device);
  if (!stream) return invalid_handle;
  std::vector<Range> ranges;
  ranges.swap(stream->declared);
  auto found = functions.find(handle);
  if (found == functions.end()) return invalid_handle;
  Function function = *found->second;
  auto module = modules[function.module];
  if (module->device != call.device) return invalid_handle;
  if (!gx || !gy || !gz || gy > 65535 || gz > 65535 || !bx || !by || !bz || bx * by * bz > 1024) return invalid_value;

  std::vector<std::string> values;
  for (const unsigned* size = function.kernel.sizes; *size; size++) values.emplace_back(static_cast<char*>(*params++), *size);
  stream->queue.push_back([=]() mutable {
    std::vector<void*> args;
    for (auto& v : values) args.push_back(v.data());
    auto state = static_cast<Thread*>(dlsym(module->object, "halogo_sim_thread"));
    std::string what = "kernel " + function.name;
    with_access(ranges, what, [&] { run_grid(what, function.kernel, state, {gx, gy, gz}, {bx, by, bz}, args.data()); });
  });
  return success;
}

}  // extern "C"
}  // namespace halogo_sim
