// Command with-cluster starts a control plane, runs a command against it, and stops it. The command
// gets its own KUBECONFIG, and kubectl on its PATH.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/reconcile/reconcile/internal/testcluster"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "with-cluster:", err)
		os.Exit(1)
	}
}

func run() error {
	if len(os.Args) < 2 {
		return errors.New("usage: with-cluster COMMAND [ARGUMENT...]")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	cluster, err := testcluster.Start(ctx, testcluster.Options{})
	if err != nil {
		return err
	}
	defer cluster.Stop()

	cmd := exec.CommandContext(ctx, os.Args[1], os.Args[2:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.Env = append(os.Environ(),
		"KUBECONFIG="+cluster.Kubeconfig,
		"KUBECACHEDIR="+filepath.Join(filepath.Dir(cluster.Kubeconfig), "cache"),
		"PATH="+cluster.Bin+string(os.PathListSeparator)+os.Getenv("PATH"))
	if err := cmd.Run(); ctx.Err() == nil {
		return err
	}
	return nil
}
