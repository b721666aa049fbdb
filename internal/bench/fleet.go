//go:build linux

package main

import (
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

//go:embed tenant.yaml
var tenantManifests string

const objectsPerTenant = 10

// A fleet is a folder with one file for each tenant.
type fleet struct {
	folder  string
	tenants int
}

func tenant(i int) string { return fmt.Sprintf("tenant-%05d", i) }

func newFleet(folder string, objects int) (fleet, error) {
	f := fleet{folder, objects / objectsPerTenant}
	err := os.MkdirAll(folder, 0o700)
	for i := 0; i < f.tenants && err == nil; i++ {
		err = f.save(i, "info")
	}
	return f, err
}

// save writes a tenant's file, with level as a value in its ConfigMap.
func (f fleet) save(i int, level string) error {
	text := strings.NewReplacer("TENANT", tenant(i), "level: info", "level: "+level).Replace(tenantManifests)
	return os.WriteFile(filepath.Join(f.folder, tenant(i)+".yaml"), []byte(text), 0o600)
}
