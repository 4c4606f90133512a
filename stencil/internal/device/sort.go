package device

import (
	"errors"
	"math/bits"

	"github.com/halogo/halogo/cuda/prim"
)

// Pairs is keys with a value each.
type Pairs struct{ Keys, Values Array[uint32] }

// Sorter sorts pairs on one device. Its zero value is ready.
type Sorter struct{ handle *prim.Handle }

// Sort puts the first n pairs in the order of their keys, which are below a limit, and keeps that of equal keys.
// It overwrites the spare.
func (s *Sorter) Sort(d Device, data, spare Pairs, n, limit int) (err error) {
	keyBits := max(1, bits.Len(uint(limit-1)))
	if !d.Traits().Queues {
		sortOnHost(data, spare, n, keyBits)
		return nil
	} else if s.handle == nil {
		if s.handle, err = prim.New(d.Stream()); err != nil {
			return err
		}
	}
	var first [2]prim.Pairs[uint32, uint32]
	for i, p := range []Pairs{data, spare} {
		var bad [2]error
		first[i].Keys, bad[0] = p.Keys.Device.Slice(0, n)
		first[i].Values, bad[1] = p.Values.Device.Slice(0, n)
		if err := errors.Join(bad[:]...); err != nil {
			return err
		}
	}
	return prim.SortBits(s.handle, d.Stream(), first[0], first[1], keyBits)
}

// sortOnHost counts the keys by digits that are as wide as their number pays for.
func sortOnHost(data, spare Pairs, n, keyBits int) {
	width := min(keyBits, max(8, min(20, bits.Len(uint(n)))))
	from, to, mask := data, spare, uint32(1)<<width-1
	next := make([]uint32, mask+2)
	for shift := 0; shift < keyBits; shift += width {
		clear(next)
		for _, key := range from.Keys.Host[:n] {
			next[key>>shift&mask+1]++
		}
		for digit := range mask {
			next[digit+1] += next[digit]
		}
		for i, key := range from.Keys.Host[:n] {
			place := &next[key>>shift&mask]
			to.Keys.Host[*place], to.Values.Host[*place] = key, from.Values.Host[i]
			*place++
		}
		from, to = to, from
	}
	copy(data.Keys.Host, from.Keys.Host[:n])
	copy(data.Values.Host, from.Values.Host[:n])
}

// Close frees what the sorter holds.
func (s *Sorter) Close() error {
	if s.handle == nil {
		return nil
	}
	return s.handle.Close()
}
