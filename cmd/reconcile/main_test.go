package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/reconcile/reconcile/internal/testcluster"
)

var (
	cluster *testcluster.Cluster
	update  = flag.Bool("update", false, "rewrite the expected output in the scripts")
)

// TestMain puts this binary on the PATH as the command, so that tests run it as users do.
func TestMain(m *testing.M) {
	testscript.Main(withCluster{m}, map[string]func(){"reconcile": main, "kubectl-reconcile": main})
}

type withCluster struct{ *testing.M }

func (m withCluster) Run() int {
	_ = flag.Set("test.parallel", "4") // the command line is parsed later, and wins
	var err error
	if cluster, err = testcluster.Start(context.Background(), testcluster.Options{}); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	defer cluster.Stop()
	return m.M.Run()
}

// environment is what a command needs to reach the test's cluster and no other.
func environment(home string) []string {
	return []string{
		"HOME=" + home,
		"KUBECONFIG=" + cluster.Kubeconfig,
		"PATH=" + cluster.Bin + string(os.PathListSeparator) + os.Getenv("PATH"),
		"GORACE=atexit_sleep_ms=0",
	}
}

// TestScripts runs testdata/scripts. The scripts share a cluster, so each has a namespace of its own.
func TestScripts(t *testing.T) {
	t.Parallel()
	testscript.Run(t, testscript.Params{
		Dir:                 filepath.Join(testcluster.Root(), "testdata", "scripts"),
		RequireExplicitExec: true,
		UpdateScripts:       *update,
		Cmds:                map[string]func(*testscript.TestScript, bool, []string){"exits": exits},
		Setup: func(env *testscript.Env) error {
			env.Vars = append(append(env.Vars, environment(env.WorkDir)...), "ROOT="+testcluster.Root())
			return nil
		},
	})
}

// exits is the script command "exits STATUS PROGRAM [ARGUMENT...]".
func exits(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) < 2 {
		ts.Fatalf("usage: exits STATUS PROGRAM [ARGUMENT...]")
	}
	status, err := 0, ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		status, err = exit.ExitCode(), nil
	}
	if ts.Check(err); strconv.Itoa(status) != args[0] {
		ts.Fatalf("want exit status %s, got %d", args[0], status)
	}
}
