package workload

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
)

// program is a client in a process of its own, which ends when its input is closed.
type program struct {
	*exec.Cmd
	input io.WriteCloser
	lines *bufio.Scanner
}

func (l *lane) startProgram(path string, arguments ...string) (*program, error) {
	command := exec.Command(path, arguments...)
	command.Env = append(os.Environ(),
		"TIDELINE_CONNECT="+strings.Join(l.Advertised, ","), "TIDELINE_CLUSTER="+l.Cluster.ID)
	command.Stderr = os.Stderr
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	input, err := command.StdinPipe()
	if err != nil {
		return nil, err
	}
	output, err := command.StdoutPipe()
	if err != nil {
		return nil, err
	}
	return &program{command, input, bufio.NewScanner(output)}, command.Start()
}
