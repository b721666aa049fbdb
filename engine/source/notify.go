package source

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/fsnotify/fsnotify"
)

// places are the folders in which a change can alter a snapshot, each with the names that matter
// there. Folders are watched, never files, because editors and the kubelet replace files.
type places map[string][]string

const anyName = "/"

func (p places) add(folder, name string) {
	if !slices.Contains(p[folder], name) {
		p[folder] = append(p[folder], name)
	}
}

func (p places) addFolder(folder string) { p.add(folder, anyName) }

// addEntry covers a path, every step toward it that is missing or a link, and what it resolves to.
func (p places) addEntry(name string) {
	name, _ = filepath.Abs(name)
	if resolved, err := filepath.EvalSymlinks(name); err == nil {
		p.add(filepath.Dir(resolved), filepath.Base(resolved))
	}
	for ; name != filepath.Dir(name); name = filepath.Dir(name) {
		if info, err := os.Lstat(name); err == nil && info.Mode().Type() != fs.ModeSymlink {
			continue
		}
		if parent, err := filepath.EvalSymlinks(filepath.Dir(name)); err == nil {
			p.add(parent, filepath.Base(name))
		}
	}
}

func (p places) cover(name string) bool {
	names := p[filepath.Dir(name)]
	return slices.Contains(names, anyName) || slices.Contains(names, filepath.Base(name)) || p[name] != nil
}

// notifier watches the places that the last Read found.
type notifier struct {
	mu      sync.Mutex
	places  places
	watcher *fsnotify.Watcher
	failed  chan error
}

// Notify implements [Notifier].
func (n *notifier) Notify(ctx context.Context, changed func()) error {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return fmt.Errorf("watching files: %w", err)
	}
	failed := make(chan error, 1)
	n.mu.Lock()
	n.watcher, n.failed = watcher, failed
	n.mu.Unlock()
	defer watcher.Close()

	changed() // the Read that follows says what to watch
	for {
		select {
		case <-ctx.Done():
			return nil
		case err := <-failed:
			return err
		case <-watcher.Errors: // events were lost
			changed()
		case event := <-watcher.Events:
			if n.covers(event.Name) {
				changed()
			}
		}
	}
}

func (n *notifier) covers(name string) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.places.cover(name)
}

// follow moves the watches to new places.
func (n *notifier) follow(next places) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.places = next; n.watcher == nil {
		return
	}
	for _, folder := range n.watcher.WatchList() {
		if next[folder] == nil {
			_ = n.watcher.Remove(folder) // it fails if the folder is gone, and the watch with it
		}
	}
	for folder := range next {
		if err := n.watcher.Add(folder); err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
			n.failed <- fmt.Errorf("watching %s: %w", folder, err)
			n.watcher = nil
			return
		}
	}
}
