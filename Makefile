# Each target installs what it lacks. The work is done by the scripts in ci/.

PACKAGES = ./...

.PHONY: build run test lint gpu-bundle

build: # build/halogo
	@ci/build

run: # the built-in shot, as shot.h5 and shot.png; ARGS adds flags of halogo wave
	@ci/shot $(ARGS)

test: # FULL=1 leaves out -short, and TESTFLAGS adds flags of go test
	@ci/test $(if $(filter 1,$(FULL)),,-short) $(TESTFLAGS) $(PACKAGES)

lint: # the static checks
	@ci/lint

gpu-bundle: # the command, the examples and the tests of PACKAGES, for a GPU host without Go
	@ci/bundle $(PACKAGES)
