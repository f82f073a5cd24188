package perf

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

// cpuTime returns the user and system time of a process, or 0 if it is unknown.
func cpuTime(pid int) time.Duration {
	const utime, stime, tick = 11, 12, 10 * time.Millisecond // see proc_pid_stat(5)
	if stat := procFields(pid, "stat"); len(stat) > stime {
		return time.Duration(stat[utime]+stat[stime]) * tick
	}
	return 0
}

// residentBytes returns the resident memory of a process, or 0 if it is unknown.
func residentBytes(pid int) int64 {
	if pages := procFields(pid, "statm"); len(pages) > 1 {
		return pages[1] * int64(os.Getpagesize())
	}
	return 0
}

// procFields returns the numbers in a file of /proc/PID that follow the
// command's name, if it has one; or nil if there is no such file.
func procFields(pid int, file string) []int64 {
	data, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
	if err != nil {
		return nil
	}
	text := string(data)
	var numbers []int64
	for word := range strings.FieldsSeq(text[strings.LastIndexByte(text, ')')+1:]) {
		n, _ := strconv.ParseInt(word, 10, 64) // the fields of other types are not used
		numbers = append(numbers, n)
	}
	return numbers
}
