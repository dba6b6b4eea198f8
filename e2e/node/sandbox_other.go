//go:build !linux

package node

import "errors"

func canIsolate() error { return errors.New("it needs Linux") }
