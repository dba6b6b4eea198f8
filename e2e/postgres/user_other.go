//go:build !linux

package postgres

import "syscall"

// asNobody changes nothing here, so PostgreSQL refuses to run for root.
func asNobody() *syscall.SysProcAttr { return nil }
