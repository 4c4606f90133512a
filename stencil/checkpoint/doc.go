// Package checkpoint saves and resumes runs, and reads and writes fields in HDF5 files.
//
// A [Series] keeps a run's checkpoints in a folder. They survive a kill at any moment, are
// verified when they are loaded, and resume on any number of ranks and either back end.
// [Open] reads other people's files, and [Create] writes plain ones, such as results.
//
// A file holds global arrays, row-major and without ghosts, whatever the number
// of ranks, so any HDF5 tool reads it. No rank ever holds a whole field. All
// ranks make the same calls, except those described as local, and a failure of
// the file on one rank is returned on all.
//
// An ordinary serial libhdf5, 1.10 to 2.x, is loaded on first use, from
// $HALOGO_HDF5_LIB or else the loader's path, the conda prefix or $HDF5_ROOT.
package checkpoint
