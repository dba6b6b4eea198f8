package postgres

import "syscall"

// asNobody has root's process see itself as another user, since PostgreSQL refuses to run as root. A real change of
// user could not read root's cache of programs.
func asNobody() *syscall.SysProcAttr {
	const nobody = 65534
	ids := []syscall.SysProcIDMap{{ContainerID: nobody, HostID: 0, Size: 1}}
	return &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWUSER, UidMappings: ids, GidMappings: ids}
}
