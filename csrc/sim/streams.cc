// Streams and events. Work runs only when the host waits.
#include <chrono>
#include <map>

#include "sim.h"

namespace halogo_sim {
namespace {

using Clock = std::chrono::steady_clock;

// Point is a place in a stream: all of its first `count` operations.
struct Point {
  std::shared_ptr<Stream> stream;
  uint64_t count = 0;

  bool reached() const { return !stream || stream->finished >= count; }
  void reach() const {
    while (!reached() && !faulted()) {
      auto work = std::move(stream->queue.front());
      stream->queue.pop_front();
      work();
      stream->finished++;
    }
  }
};

struct Event {
  Device* device;
  bool timed;
  Point point;
  std::shared_ptr<Clock::time_point> when;
};

// Never destroyed: other threads may still call in while the process exits.
auto& streams = *new std::map<void*, std::shared_ptr<Stream>>;
auto& events = *new std::map<void*, std::unique_ptr<Event>>;

Event* find_event(void* handle) {
  auto found = events.find(handle);
  return found == events.end() ? nullptr : found->second.get();
}

}  // namespace

Stream* find_stream(void* handle, Device* device) {
  auto found = streams.find(handle);
  if (found == streams.end() || (device && found->second->device != device)) return nullptr;
  return found->second.get();
}

extern "C" {

Result cuStreamCreate(void** handle, unsigned) {
  HALOGO_SIM_ENTER(call);
  auto stream = std::make_shared<Stream>();
  stream->device = call.device;
  streams[*handle = stream.get()] = stream;
  return success;
}

Result cuStreamDestroy_v2(void* handle) {
  HALOGO_SIM_ENTER(call);
  return streams.erase(handle) ? success : invalid_handle;
}

Result cuStreamWaitEvent(void* handle, void* event_handle, unsigned) {
  HALOGO_SIM_ENTER(call);
  Stream* stream = find_stream(handle, call.device);
  Event* event = find_event(event_handle);
  if (!stream || !event) return invalid_handle;
  stream->queue.push_back([point = event->point] { point.reach(); });
  return success;
}

Result cuEventCreate(void** handle, unsigned flags) {
  HALOGO_SIM_ENTER(call);
  constexpr unsigned disable_timing = 2;
  auto event = new Event{call.device, !(flags & disable_timing), {}, {}};
  events[*handle = event].reset(event);
  return success;
}

Result cuEventDestroy_v2(void* handle) {
  HALOGO_SIM_ENTER(call);
  return events.erase(handle) ? success : invalid_handle;
}

Result cuEventRecord(void* event_handle, void* handle) {
  HALOGO_SIM_ENTER(call);
  Stream* stream = find_stream(handle, call.device);
  Event* event = find_event(event_handle);
  if (!stream || !event || event->device != stream->device) return invalid_handle;
  event->when = std::make_shared<Clock::time_point>();
  stream->queue.push_back([when = event->when] { *when = Clock::now(); });
  event->point = {stream->shared_from_this(), stream->finished + stream->queue.size()};
  return success;
}

Result cuEventSynchronize(void* handle) {
  HALOGO_SIM_ENTER(call);
  Event* event = find_event(handle);
  if (!event) return invalid_handle;
  event->point.reach();
  return faulted();
}

Result cuEventElapsedTime(float* milliseconds, void* start_handle, void* end_handle) {
  HALOGO_SIM_ENTER(call);
  Event *start = find_event(start_handle), *end = find_event(end_handle);
  for (Event* e : {start, end}) {
    if (!e || !e->timed || !e->when) return invalid_handle;
    if (!e->point.reached()) return not_ready;
  }
  *milliseconds = std::chrono::duration<float, std::milli>(*end->when - *start->when).count();
  return success;
}

}  // extern "C"
}  // namespace halogo_sim
