package testcluster

import "syscall"

// DieWithParent keeps a test that panics or times out from leaving its processes behind.
func DieWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
