// Package postgres runs a PostgreSQL server on loopback, for tests.
package postgres

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"

	"github.com/podtailor/podtailor/e2e/tools"
)

// Server is a PostgreSQL with one user, who has a password.
type Server struct {
	Password            string
	programs, dir, port string
	databases           atomic.Int32
}

const user = "podtailor"

// Start sets a server up in the folder, and starts it. It must be stopped.
func Start(dir string) (*Server, error) {
	programs, err := tools.Postgres()
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	_, port, _ := net.SplitHostPort(listener.Addr().String()) // The address is well formed.
	s := &Server{Password: rand.Text(), programs: programs, dir: filepath.Join(dir, "data"), port: port}
	passwordFile := filepath.Join(dir, "password")
	err = os.WriteFile(passwordFile, []byte(s.Password), 0o600)
	if err == nil {
		settings := []string{"--auth=scram-sha-256", "--encoding=UTF8", "--no-locale", "--no-sync"}
		err = s.run("initdb", append(settings, "--pgdata="+s.dir, "--username="+user, "--pwfile="+passwordFile)...)
	}
	err = errors.Join(err, listener.Close())
	if err != nil {
		return nil, err
	}
	return s, s.Resume()
}

// Resume starts a server that was stopped.
func (s *Server) Resume() error {
	options := "-c listen_addresses=127.0.0.1 -c unix_socket_directories= -c fsync=off -p " + s.port
	return s.run("pg_ctl", "start", "--pgdata="+s.dir, "--log="+filepath.Join(s.dir, "log"), "--options="+options)
}

// Stop ends the server, and breaks its connections.
func (s *Server) Stop() error { return s.run("pg_ctl", "stop", "--pgdata="+s.dir, "--mode=fast") }

// NewDatabase makes an empty database, and returns its URL.
func (s *Server) NewDatabase() (string, error) {
	name := fmt.Sprint("record", s.databases.Add(1))
	err := s.run("createdb", "--host=127.0.0.1", "--port="+s.port, "--username="+user, name)
	return fmt.Sprintf("postgres://%s:%s@127.0.0.1:%s/%s", user, s.Password, s.port, name), err
}

func (s *Server) run(program string, args ...string) error {
	command := exec.Command(filepath.Join(s.programs, program), args...)
	command.Env = []string{"PGPASSWORD=" + s.Password}
	if os.Geteuid() == 0 {
		command.SysProcAttr = asNobody()
	}
	return tools.Run(command)
}
