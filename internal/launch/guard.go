package launch

import (
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"
)

// abortCommand ends a job, as MPI_Abort would, when it is written to the socket of MPICH's launcher.
const abortCommand = "cmd=abort exitcode=1"

// guardScript does what [Launcher.Abort] does once its input closes, and stays until the launcher
// hangs up on its output. It ignores the signals that the launcher forwards to a rank's process group.
const guardScript = `trap '' HUP INT TERM USR1 USR2; read -r line; sleep 0.3; echo ` + abortCommand +
	`; exec timeout -s KILL 5 cat <&1 >/dev/null`

var guard struct {
	sync.Mutex
	cmd      *exec.Cmd
	lifeline *os.File // the guard's input, which only this process holds, and so closes by dying
}

// OverlooksExit reports whether the launcher is MPICH's, which lets the other ranks wait for ever
// after one has exited: always if that rank never started MPI, and in MPICH 5 also
// whenever it reaps the rank before it sees the rank's socket close.
func (l Launcher) OverlooksExit() bool {
	fd, from := first("PMI_FD")
	if from == "" || l.Family != MPICH || l.Size < 2 {
		return false
	}
	_, err := syscall.Getsockname(fd) // a wrapper may have closed it, and a file taken its number
	return err == nil
}

// Abort asks a launcher that overlooks exits to end the job. Others need no asking.
func (l Launcher) Abort() {
	if !l.OverlooksExit() {
		return
	}
	time.Sleep(300 * time.Millisecond) // it drops the output that it has yet to forward
	fd, _ := first("PMI_FD")
	if _, err := syscall.Write(fd, []byte(abortCommand+"\n")); err == nil {
		time.Sleep(5 * time.Second) // until it kills this process: it may not read from one that has gone
	}
}

// Guard has a launcher that overlooks exits end the job if this process ends before [Dismiss].
// No Go code runs after log.Fatal or a crash, so a child process does the asking.
// Where none can be started, the job runs without.
func (l Launcher) Guard() {
	guard.Lock()
	defer guard.Unlock()
	if guard.cmd == nil && l.OverlooksExit() {
		guard.cmd, guard.lifeline, _ = startGuard()
	}
}

func startGuard() (*exec.Cmd, *os.File, error) {
	fd, _ := first("PMI_FD")
	fd, err := syscall.Dup(fd) // a File closes its descriptor, and MPI needs the original
	if err != nil {
		return nil, nil, err
	}
	socket := os.NewFile(uintptr(fd), "launcher")
	defer func() { _ = socket.Close() }()
	input, lifeline, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = input.Close() }()

	cmd := exec.Command("/bin/sh", "-c", guardScript)
	cmd.Stdin, cmd.Stdout = input, socket
	cmd.Env = []string{"PATH=/usr/bin:/bin:" + os.Getenv("PATH")} // a preloaded profiler must not take it for a rank
	if err := cmd.Start(); err != nil {
		_ = lifeline.Close()
		return nil, nil, err
	}
	return cmd, lifeline, nil
}

// Dismiss ends the guard, if there is one.
func Dismiss() {
	guard.Lock()
	defer guard.Unlock()
	if guard.cmd == nil {
		return
	}
	_ = guard.cmd.Process.Kill()
	_ = guard.cmd.Wait() // it reports the kill
	_ = guard.lifeline.Close()
	guard.cmd, guard.lifeline = nil, nil
}
