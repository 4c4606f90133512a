// Streams and events. Work runs only when something waits for it.
#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <map>
#include <thread>

#include "sim.h"

namespace halogo_sim {
namespace {

using Clock = std::chrono::steady_clock;

struct Event {
  Device* device;
  bool timed;
  Point point;
  std::shared_ptr<Clock::time_point> when;
  std::shared_ptr<Graph> capture;  // if it was last recorded in one, with the nodes that it follows
  std::vector<Node*> last;
};

// Never destroyed: other threads may still call in while the process exits.
auto& streams = *new std::map<void*, std::shared_ptr<Stream>>;
auto& events = *new std::map<void*, std::unique_ptr<Event>>;
auto& joint_work_ended = *new std::condition_variable;

int bursts;  // that are alive, one inside another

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

bool Point::reached() const { return !stream || stream->finished >= count; }

Burst::Burst() { bursts++; }

Burst::~Burst() {
  if (--bursts > 0) return;
  close_memory();
  restore_handlers();
}

bool Point::advance() const {
  const Burst burst;
  while (!reached() && !faulted()) {
    if (!stream->queue.front()()) return false;
    stream->queue.pop_front();
    stream->finished++;
  }
  return true;
}

Step step_of(Operation operation) {
  if (!operation.launch) return [plain = std::move(operation.plain)] { return plain(), true; };
  return [launch = std::move(operation.launch)] {
    with_access(launch->ranges, "kernel " + launch->name, [&] { run_grid(*launch); });
    return true;
  };
}

void wake_waiters() { joint_work_ended.notify_all(); }

void Stream::submit(Operation operation) {
  if (!capture && !operation.joint) return queue.push_back(step_of(std::move(operation)));
  if (!capture) {
    const Point after{shared_from_this(), end().count + 1};
    return queue.push_back(operation.joint([after] { return after.advance(); }));
  }
  capture->nodes.emplace_back(new Node{std::move(operation), {last.begin(), last.end()}});
  last = {capture->nodes.back().get()};
}

extern "C" {

Result cuStreamGetCtx(void* handle, Device** context) {
  HALOGO_SIM_ENTER(call);
  Stream* stream = find_stream(handle, nullptr);
  if (!stream) return invalid_handle;
  *context = stream->device;
  return success;
}

Result cuStreamCreateWithPriority(void** handle, unsigned, int priority) {
  HALOGO_SIM_ENTER(call);
  auto stream = std::make_shared<Stream>();
  stream->device = call.device, stream->priority = std::clamp(priority, -5, 0);
  streams[*handle = stream.get()] = stream;
  return success;
}

Result cuStreamCreate(void** handle, unsigned flags) { return cuStreamCreateWithPriority(handle, flags, 0); }

Result cuStreamGetPriority(void* handle, int* priority) {
  HALOGO_SIM_ENTER(call);
  Stream* stream = find_stream(handle, call.device);
  if (!stream) return invalid_handle;
  *priority = stream->priority;
  return success;
}

// As with a driver, the function runs on another thread than the one that waits.
Result cuLaunchHostFunc(void* handle, void (*function)(void*), void* data) {
  HALOGO_SIM_ENTER(call);
  Stream* stream = find_stream(handle, call.device);
  if (!stream) return invalid_handle;
  auto run = [=] {
    close_memory();
    restore_handlers();
    std::thread(function, data).join();
  };
  stream->submit({run, {}});
  return success;
}

Result cuStreamDestroy_v2(void* handle) {
  HALOGO_SIM_ENTER(call);
  Stream* stream = find_stream(handle, nullptr);
  if (stream && stream->capture) return capture_unsupported;
  return streams.erase(handle) ? success : invalid_handle;
}

Result cuStreamWaitEvent(void* handle, void* event_handle, unsigned) {
  HALOGO_SIM_ENTER(call);
  Stream* stream = find_stream(handle, call.device);
  Event* event = find_event(event_handle);
  if (!stream || !event) return invalid_handle;
  if (!event->capture) {
    if (stream->capture) return capture_isolation;
    stream->queue.push_back([point = event->point] { return point.advance(); });
    return success;
  }
  if (event->capture->streams.empty()) return captured_event;  // that capture has ended
  if (stream->capture && stream->capture != event->capture) return capture_isolation;
  stream->capture = event->capture;
  stream->capture->streams.insert(stream);
  for (Node* node : event->last)
    if (!std::count(stream->last.begin(), stream->last.end(), node)) stream->last.push_back(node);
  return success;
}

Result cuEventCreate(void** handle, unsigned flags) {
  HALOGO_SIM_ENTER(call);
  constexpr unsigned disable_timing = 2;
  auto event = new Event{call.device, !(flags & disable_timing), {}, {}, {}, {}};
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
  event->capture = stream->capture, event->last = stream->last;
  if (event->capture) return success;
  event->when = std::make_shared<Clock::time_point>();
  stream->submit({[when = event->when] { *when = Clock::now(); }, {}});
  event->point = stream->end();
  return success;
}

Result cuEventSynchronize(void* handle) {
  HALOGO_SIM_ENTER(call);
  Event* event = find_event(handle);
  if (!event) return invalid_handle;
  if (event->capture) return captured_event;
  const Point point = event->point;  // another thread may record or destroy the event meanwhile
  joint_work_ended.wait(call.lock, [&] { return point.advance(); });
  return faulted();
}

// The first question about a stream's unfinished work gets a no, and the next lets the work run.
Result cuEventQuery(void* handle) {
  HALOGO_SIM_ENTER(call);
  Event* event = find_event(handle);
  if (!event) return invalid_handle;
  if (event->capture) return captured_event;
  if (event->point.reached()) return success;
  if ((event->point.stream->asked ^= true)) return not_ready;
  if (event->point.advance()) return faulted();
  call.lock.unlock();
  std::this_thread::yield();  // to the process that the work waits for
  return not_ready;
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
