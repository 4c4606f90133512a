package mpi

// A Cart repeats the methods of its Comm, since those that Go promotes would panic on a nil Cart.

func (c *Cart) comm() *Comm {
	if c == nil {
		return nil
	}
	return c.Comm
}

// Rank is [Comm.Rank].
func (c *Cart) Rank() int { return c.comm().Rank() }

// Size is [Comm.Size].
func (c *Cart) Size() int { return c.comm().Size() }

// Transport is [Comm.Transport].
func (c *Cart) Transport() (t Transport, reason string) { return c.comm().Transport() }

// Barrier is [Comm.Barrier].
func (c *Cart) Barrier() error { return c.comm().Barrier() }

// Ibarrier is [Comm.Ibarrier].
func (c *Cart) Ibarrier() (*Request, error) { return c.comm().Ibarrier() }

// Neighbours is [Comm.Neighbours].
func (c *Cart) Neighbours() (sources, dests []int) { return c.comm().Neighbours() }

// Graph is [Comm.Graph].
func (c *Cart) Graph(sources, dests []int) (*Comm, error) { return c.comm().Graph(sources, dests) }

// GraphTo is [Comm.GraphTo].
func (c *Cart) GraphTo(dests []int) (*Comm, error) { return c.comm().GraphTo(dests) }

// Dup is [Comm.Dup].
func (c *Cart) Dup() (*Comm, error) { return c.comm().Dup() }

// Idup is [Comm.Idup].
func (c *Cart) Idup() (*Comm, *Request, error) { return c.comm().Idup() }

// WithWeights is [Comm.WithWeights].
func (c *Cart) WithWeights(weights []int) (*Comm, error) { return c.comm().WithWeights(weights) }

// Weights is [Comm.Weights].
func (c *Cart) Weights() (sources, dests []int) { return c.comm().Weights() }

// Split is [Comm.Split].
func (c *Cart) Split(colour, key int) (*Comm, error) { return c.comm().Split(colour, key) }

// Group is [Comm.Group].
func (c *Cart) Group() (Group, error) { return c.comm().Group() }

// Create is [Comm.Create].
func (c *Cart) Create(g Group) (*Comm, error) { return c.comm().Create(g) }

// CreateGroup is [Comm.CreateGroup].
func (c *Cart) CreateGroup(g Group) (*Comm, error) { return c.comm().CreateGroup(g) }

// Between is [Comm.Between].
func (c *Cart) Between(g, h Group) (*Comm, error) { return c.comm().Between(g, h) }

// RemoteGroup is [Comm.RemoteGroup].
func (c *Cart) RemoteGroup() Group { return c.comm().RemoteGroup() }

// Merge is [Comm.Merge].
func (c *Cart) Merge(high bool) (*Comm, error) { return c.comm().Merge(high) }

// SplitByNode is [Comm.SplitByNode].
func (c *Cart) SplitByNode() (*Comm, error) { return c.comm().SplitByNode() }

// Cart is [Comm.Cart].
func (c *Cart) Cart(dims []int, periodic []bool) (*Cart, error) { return c.comm().Cart(dims, periodic) }

// Lend is [Comm.Lend].
func (c *Cart) Lend() (handle uintptr, free func() error, err error) { return c.comm().Lend() }

// Close is [Comm.Close].
func (c *Cart) Close() error { return c.comm().Close() }

// Abort is [Comm.Abort].
func (c *Cart) Abort(code int) { c.comm().Abort(code) }
