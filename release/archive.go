package main

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"testing/fstest"
	"time"

	"github.com/podtailor/podtailor/e2e/tools"
)

func tarGz(files fstest.MapFS) ([]byte, error) {
	packed, err := tools.Tar(files)
	if err != nil {
		return nil, err
	}
	return gzipped(packed)
}

func gzipped(data []byte) ([]byte, error) {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, err := writer.Write(data)
	err = errors.Join(err, writer.Close())
	return packed.Bytes(), err
}

func zipped(files fstest.MapFS) ([]byte, error) {
	for _, file := range files {
		file.ModTime = time.Date(1980, 1, 1, 0, 0, 0, 0, time.UTC) // A zip can hold no earlier time.
	}
	var packed bytes.Buffer
	writer := zip.NewWriter(&packed)
	err := errors.Join(writer.AddFS(files), writer.Close())
	return packed.Bytes(), err
}
