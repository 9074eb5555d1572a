package lambda

import (
	"errors"
	"fmt"
	"os"
	"strings"
)

// EnvMemory is a function's memory in MB.
const EnvMemory = "AWS_LAMBDA_FUNCTION_MEMORY_SIZE"

var errOutOfMemory = errors.New("out of memory")

func memoryIn(env []string) (mb int) {
	for _, pair := range env {
		if value, is := strings.CutPrefix(pair, EnvMemory+"="); is {
			_, _ = fmt.Sscan(value, &mb)
		}
	}
	return mb
}

// checkMemory goes by the highest resident size so far. Only Linux tells it, so elsewhere there is no limit.
func (p *process) checkMemory() error {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.command.Process.Pid))
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	var kb int
	if _, _ = fmt.Sscan(peak, &kb); p.memoryMB > 0 && kb>>10 > p.memoryMB {
		return fmt.Errorf("%w: it used %d MB of %d", errOutOfMemory, kb>>10, p.memoryMB)
	}
	return nil
}
