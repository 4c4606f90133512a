// Package hdf5 reads and writes real and complex arrays and their attributes through
// a serial libhdf5, 1.10 to 2.x, that is loaded on first use.
//
// Any goroutine may call anything: operations run one at a time, process-wide.
// HDF5 prints nothing; each error is one line that names the file, the dataset
// and the cause. Files are not locked, since NFS and Lustre often refuse locks,
// so nothing stops one process from reading what another is still writing.
//
// Arrays are row-major and boxes are half-open.
package hdf5
