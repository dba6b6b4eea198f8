package tools

import (
	"archive/tar"
	"bytes"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing/fstest"
	"time"
)

// Program reads an executable, for an archive or an image.
func Program(path string) (*fstest.MapFile, error) {
	data, err := os.ReadFile(path)
	return &fstest.MapFile{Data: data, Mode: 0o755}, err
}

// Tar packs the files into a tar archive. The same files give the same bytes, whenever and by whomever it is run.
func Tar(files fstest.MapFS) ([]byte, error) {
	whole := fstest.MapFS{}
	epoch := time.Unix(0, 0)
	for name, file := range files {
		whole[name] = &fstest.MapFile{Data: file.Data, Mode: file.Mode, ModTime: epoch}
		// A folder that is only implied would be read-only.
		for dir := filepath.Dir(name); dir != "." && files[dir] == nil; dir = filepath.Dir(dir) {
			whole[dir] = &fstest.MapFile{Mode: fs.ModeDir | 0o755, ModTime: epoch}
		}
	}
	var packed bytes.Buffer
	writer := tar.NewWriter(&packed)
	err := errors.Join(writer.AddFS(whole), writer.Close())
	return packed.Bytes(), err
}

// Busybox returns a root file system with Debian's static busybox for the architecture, and its licence.
func Busybox(arch string) (fstest.MapFS, error) {
	own, ownErr := debianPackage("busybox-static", runtime.GOARCH)
	root, err := debianPackage("busybox-static", arch)
	err = errors.Join(ownErr, err)
	if err != nil {
		return nil, err
	}
	applets, err := exec.Command(busyboxIn(own), "--list").Output()
	if err != nil {
		return nil, err
	}
	files := fstest.MapFS{"tmp": {Mode: fs.ModeDir | fs.ModeSticky | 0o777}}
	for applet := range strings.FieldsSeq(string(applets)) {
		files["bin/"+applet] = &fstest.MapFile{Data: []byte("busybox"), Mode: fs.ModeSymlink | 0o777}
	}
	const notice = "usr/share/doc/busybox-static/copyright"
	text, noticeErr := os.ReadFile(filepath.Join(root, notice))
	files[notice] = &fstest.MapFile{Data: text, Mode: 0o644}
	files["bin/busybox"], err = Program(busyboxIn(root))
	return files, errors.Join(err, noticeErr)
}

// busyboxIn returns the path of busybox in its unpacked package: usr/bin in newer packages, and bin in older ones.
func busyboxIn(root string) string {
	if _, err := os.Stat(filepath.Join(root, "usr/bin/busybox")); err == nil {
		return filepath.Join(root, "usr/bin/busybox")
	}
	return filepath.Join(root, "bin/busybox")
}
