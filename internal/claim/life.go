package claim

import (
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// process tells one from all others, past and present, on any machine.
type process struct {
	host      string // for people alone
	kernel    string // differs for each boot of each machine; empty if unknown
	namespace string // in which pid counts; likewise
	pid       int
	start     string // since a pid is used again
}

func self() process {
	p := process{pid: os.Getpid()}
	host, _ := os.Hostname()
	p.host = regexp.MustCompile(`[^\w.-]`).ReplaceAllString(host, "_")
	if boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id"); err == nil {
		p.kernel = fmt.Sprintf("%.8s%08x", boot, crc32.ChecksumIEEE(append(boot, host...)))
	}
	// A /proc that was mounted for another namespace says nothing about the pids of this one.
	if own, _ := os.Readlink("/proc/self"); own == strconv.Itoa(p.pid) {
		link, _ := os.Readlink("/proc/self/ns/pid")
		p.namespace = strings.Trim(link, "pid:[]")
		p.start, _ = status(p.pid)
	}
	return p
}

func (p process) fileName(unique string) string {
	return fmt.Sprintf(".claim+%s+%d+%s+%s+%s+%s", p.host, p.pid, p.start, p.namespace, p.kernel, unique)
}

var claimName = regexp.MustCompile(`^\.claim\+([\w.-]*)\+([1-9]\d{0,8})\+(\d*)\+(\d*)\+(\w*)\+\w+$`)

func parseName(name string) (process, bool) {
	m := claimName.FindStringSubmatch(name)
	if m == nil {
		return process{}, false
	}
	pid, _ := strconv.Atoi(m[2]) // digits alone
	return process{host: m[1], pid: pid, start: m[3], namespace: m[4], kernel: m[5]}, true
}

// status returns when a process started, or "" if that is hidden. One that is ending may hold its
// files for seconds yet.
func status(pid int) (start string, ending bool) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	const flagsAt, startAt, pendingAt = 6, 19, 28 // counted from the state; see proc(5)
	if len(fields) <= pendingAt {
		return "", false
	}
	const exiting, killed = 0x4, 1 << (syscall.SIGKILL - 1)
	flags, _ := strconv.ParseUint(fields[flagsAt], 10, 64)
	pending, _ := strconv.ParseUint(fields[pendingAt], 10, 64)
	return fields[startAt], fields[0] == "Z" || flags&exiting != 0 || pending&killed != 0
}

type verdict int

const (
	unknown verdict = iota
	alive
	dead
)

// askKernel judges a process of the same machine and namespace.
func askKernel(me, other process) verdict {
	known := me.kernel != "" && me.namespace != "" && other.start != ""
	if !known || me.kernel != other.kernel || me.namespace != other.namespace {
		return unknown
	}
	start, ending := status(other.pid)
	switch {
	case start == other.start && !ending:
		return alive
	case start != "" || errors.Is(syscall.Kill(other.pid, 0), syscall.ESRCH):
		return dead
	}
	return unknown
}

// askFile judges by the claim's lock, and returns the time of its last beat.
func askFile(path string, sameKernel bool) (verdict, time.Time) {
	file, err := os.Open(path) // which, unlike Stat, asks the server
	if err != nil {
		info, err := os.Stat(path) // of another user
		if gone(err) {
			return dead, time.Time{}
		} else if err != nil {
			return unknown, time.Time{}
		}
		return unknown, info.ModTime()
	}
	defer func() { _ = file.Close() }() // it was only read
	info, err := file.Stat()
	if err != nil {
		return unknown, time.Time{}
	}
	switch err := flock(int(file.Fd()), syscall.LOCK_SH|syscall.LOCK_NB); {
	case errors.Is(err, syscall.EWOULDBLOCK):
		return alive, info.ModTime()
	case err == nil && sameKernel && info.Size() > 0: // another node's lock may just be out of sight
		return dead, info.ModTime()
	}
	return unknown, info.ModTime()
}

// checkDead returns an error unless the processes of all the claims have died. Times are compared
// only with earlier ones of the same file, so the machines' clocks need not agree.
func checkDead(me process, paths []string) error {
	beats := map[string]time.Time{}
	for began := time.Now(); ; time.Sleep(beat / 10) {
		last := time.Since(began) > patience
		var silent []string
		for _, path := range paths {
			other, _ := parseName(filepath.Base(path))
			v := askKernel(me, other)
			if v == unknown {
				var now time.Time
				v, now = askFile(path, me.kernel != "" && me.kernel == other.kernel)
				if before, seen := beats[path]; seen && v == unknown && !now.Equal(before) {
					v = alive
				}
				beats[path] = now
			}
			switch v {
			case alive:
				const text = "%w %s: process %d on %s; wait for it to end, or use another folder"
				return fmt.Errorf(text, ErrTaken, filepath.Dir(path), other.pid, other.host)
			case unknown:
				silent = append(silent, path)
			}
		}
		if len(silent) == 0 || last {
			return nil
		}
		paths = silent
	}
}
