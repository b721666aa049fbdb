// Command flux applies a folder with Flux's server-side apply library, as kustomize-controller does.
// It is one of the benchmark's peers.
package main

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"

	"github.com/fluxcd/cli-utils/pkg/kstatus/polling"
	"github.com/fluxcd/pkg/ssa"
	"github.com/fluxcd/pkg/ssa/normalize"
	"github.com/fluxcd/pkg/ssa/utils"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const concurrency = 4 // kustomize-controller's default

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: KUBECONFIG=FILE flux FOLDER")
	}
	if err := apply(context.Background(), os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func apply(ctx context.Context, folder string) error {
	objects, err := read(folder)
	if err != nil {
		return err
	}
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	if err != nil {
		return err
	}
	config.QPS = -1
	c, err := client.New(config, client.Options{})
	if err != nil {
		return err
	}
	manager := ssa.NewResourceManager(c, polling.NewStatusPoller(c, c.RESTMapper(), polling.Options{}), ssa.Owner{Field: "flux", Group: "example.com"})
	manager.SetConcurrency(concurrency)
	changes, err := manager.ApplyAllStaged(ctx, objects, ssa.DefaultApplyOptions())
	if err == nil {
		fmt.Println(changes)
	}
	return err
}

func read(folder string) (objects []*unstructured.Unstructured, err error) {
	err = filepath.WalkDir(folder, func(name string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(name) != ".yaml" {
			return err
		}
		text, err := os.ReadFile(name)
		if err != nil {
			return err
		}
		found, err := utils.ReadObjects(bytes.NewReader(text))
		objects = append(objects, found...)
		return err
	})
	if err != nil {
		return nil, err
	}
	return objects, normalize.UnstructuredList(objects)
}
