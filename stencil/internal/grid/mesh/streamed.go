package mesh

import (
	"errors"
	"math"
	"slices"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/internal/track"
	"github.com/halogo/halogo/stencil/internal/device"
)

// streamed is frames in pinned host memory. They pass through a few slots on the device: the grid's stream
// copies between a field and a slot, and a stream of its own between a slot and the host. The slots
// are a write-through cache, so a frame that was saved or fetched lately does not cross again.
type streamed[T Number] struct {
	grid   *Grid
	pool   device.Pool
	stream *cuda.Stream
	host   *cuda.Pinned[T] // only stream uses it, so all frames can share an allocation
	saved  []bool
	slots  []*slot[T] // the least recently used first

	last, jump int // the frame last loaded, and how far that was from the one before
	stride     int // to the frame that is expected next; 0 for none
}

// slot has an allocation of its own, as the two streams use different slots at once.
type slot[T Number] struct {
	device.Array[T]
	frame int
}

const noFrame = -1

// NewStreamed returns room for n frames on the host, for a grid on a GPU.
func NewStreamed[T Number](g *Grid, n, slots int) (Frames[T], error) {
	s := &streamed[T]{grid: g, pool: device.Pool{Device: g.Device()}, last: math.MinInt / 2}
	for range slots {
		s.slots = append(s.slots, &slot[T]{device.Zeros[T](&s.pool, frameLen[T](g)), noFrame})
	}
	s.host = device.Pinned[T](&s.pool, n*frameLen[T](g))
	if s.pool.Err == nil {
		s.stream, s.pool.Err = g.Stream().Device().NewStream()
	}
	if err := s.pool.Check(); err != nil {
		return nil, err
	}
	for _, slot := range s.slots {
		// An event recorded on first need would cover the other slots' copies too, and all the steps since.
		track.Reveal(slot.Device).Allocation.MakeEager()
	}
	s.saved = make([]bool, n)
	return s, nil
}

func (s *streamed[T]) Save(frame int, src *Field[T]) error {
	slot := s.claim(frame)
	slot.frame, s.saved[frame] = noFrame, false
	host, err := s.onHost(frame)
	if err == nil {
		err = src.moveFrame(Read, slot.Array, 0)
	}
	if err == nil {
		err = cuda.Copy(s.stream, host, slot.Device)
	}
	if err == nil {
		slot.frame, s.saved[frame] = frame, true
	}
	return err
}

func (s *streamed[T]) Load(frame int, dst *Field[T]) error {
	s.predict(frame)
	coming := make([]int, 0, 4)
	for next := frame + s.stride; s.stride != 0 && len(coming) < len(s.slots)-1 && s.has(next); next += s.stride {
		if coming = append(coming, next); s.find(next) >= 0 {
			s.claim(next) // so that no fetch below takes its slot
		}
	}
	slot, err := s.fetch(frame)
	if err == nil {
		err = dst.moveFrame(Write, slot.Array, 0)
	}
	for i := 0; i < len(coming) && err == nil; i++ {
		_, err = s.fetch(coming[i])
	}
	return err
}

// predict sets the stride. After a jump that shows no pattern it expects nothing, as a wrong guess would delay the right copy.
func (s *streamed[T]) predict(frame int) {
	jump := frame - s.last
	switch {
	case jump == 1 || jump == -1 || jump == s.jump && jump != 0:
		s.stride = jump
	case !s.has(frame + 1):
		s.stride = -1
	case !s.has(frame - 1):
		s.stride = 1
	case jump != 0:
		s.stride = 0
	}
	s.last, s.jump = frame, jump
}

func (s *streamed[T]) has(frame int) bool {
	return frame >= 0 && frame < len(s.saved) && s.saved[frame]
}

func (s *streamed[T]) find(frame int) int {
	return slices.IndexFunc(s.slots, func(slot *slot[T]) bool { return slot.frame == frame })
}

// claim returns the slot that holds frame, or else the least recently used, and counts that as a use.
func (s *streamed[T]) claim(frame int) *slot[T] {
	i := max(0, s.find(frame))
	slot := s.slots[i]
	s.slots = append(slices.Delete(s.slots, i, i+1), slot)
	return slot
}

// fetch returns a slot that holds frame, or will once its copy has run.
func (s *streamed[T]) fetch(frame int) (*slot[T], error) {
	slot := s.claim(frame)
	if slot.frame == frame {
		return slot, nil
	}
	slot.frame = noFrame
	host, err := s.onHost(frame)
	if err == nil {
		err = cuda.Copy(s.stream, slot.Device, host)
	}
	if err == nil {
		slot.frame = frame
	}
	return slot, err
}

func (s *streamed[T]) onHost(frame int) (*cuda.Pinned[T], error) {
	n := frameLen[T](s.grid)
	return s.host.Slice(frame*n, (frame+1)*n)
}

func (s *streamed[T]) Sync() error { return s.stream.Sync() }

func (s *streamed[T]) Close() error { return errors.Join(s.pool.Free(), s.stream.Close()) }
