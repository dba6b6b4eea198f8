package edit

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/signal"
	"slices"
	"syscall"
)

// Write writes all the files, or none. It writes into each, so that its owner, mode and links stay as they were.
func (c *Change) Write() (written []string, err error) {
	paths := slices.Sorted(maps.Keys(c.after))
	for _, path := range paths {
		present, err := os.ReadFile(path)
		if err == nil && !bytes.Equal(present, c.before[path]) {
			err = fmt.Errorf("%s has changed since it was read; nothing was written", path)
		}
		if err != nil {
			return nil, err
		}
	}
	// The writes take only a moment, and an interruption must not leave half of them.
	held := make(chan os.Signal, 1)
	signal.Notify(held, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer signal.Stop(held)
	for i, path := range paths {
		if err := overwrite(path, c.after[path]); err != nil {
			for _, done := range paths[:i+1] {
				err = errors.Join(err, overwrite(done, c.before[done]))
			}
			return nil, fmt.Errorf("writing %s: %w", path, err)
		}
	}
	return paths, nil
}

// overwrite never empties the file first, so a full disk cannot lose what it held.
func overwrite(path string, text []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, bytes.NewReader(text))
	if err == nil {
		err = file.Truncate(int64(len(text)))
	}
	return errors.Join(err, file.Close())
}

// checkWritable refuses a file that is marked read-only, even to root.
func checkWritable(path string, info os.FileInfo) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err == nil {
		err = file.Close()
	}
	if err != nil || info.Mode().Perm()&0o222 == 0 {
		return errors.New("the file is read-only")
	}
	return nil
}
