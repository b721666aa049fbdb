package testcluster

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// A process is one program of a control plane. It can be started again after it was killed.
type process struct {
	program, log string
	args         []string
	running      *os.Process
	exited       chan struct{}
}

func (c *Cluster) process(name string, args ...string) *process {
	return &process{program: filepath.Join(c.Bin, name), log: c.path(name + ".log"), args: args}
}

func (p *process) start() error {
	log, err := os.Create(p.log)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(p.program, p.args...) //nolint:noctx // it outlives the call that starts it
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, DieWithParent()
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	p.running, p.exited = cmd.Process, exited
	go func() {
		defer close(exited)
		_ = cmd.Wait() // its log says why it ended
	}()
	return nil
}

func (p *process) kill() {
	if p != nil && p.running != nil {
		_ = p.running.Kill() // it may have ended by itself
		<-p.exited
	}
}

func (p *process) failure() error {
	log, _ := os.ReadFile(p.log)
	return fmt.Errorf("%s did not come up; its log ends:\n%s", p.program, log[max(0, len(log)-2000):])
}
