package cluster

import (
	"io"
	"maps"
	"net"
	"slices"
	"sync"
)

// Balancer does what kube-proxy does for a Service: it hands each new
// connection to one of the ready replicas, and leaves old connections alone.
type Balancer struct {
	listener net.Listener

	mu       sync.Mutex
	backends []string
	accepted int
	open     map[*net.TCPConn]chan struct{}
}

// NewBalancer returns a Balancer that listens on a free loopback port.
func NewBalancer() (*Balancer, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	return Balance(listener), nil
}

// Balance serves the connections of a TCP listener.
func Balance(listener net.Listener) *Balancer {
	b := &Balancer{listener: listener, open: map[*net.TCPConn]chan struct{}{}}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go b.forward(conn.(*net.TCPConn))
		}
	}()
	return b
}

// Port is where the API server must connect.
func (b *Balancer) Port() int { return b.listener.Addr().(*net.TCPAddr).Port }

// Set adds or removes a backend.
func (b *Balancer) Set(address string, ready bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if ready == slices.Contains(b.backends, address) {
		return
	}
	b.backends = slices.DeleteFunc(b.backends, func(other string) bool { return other == address })
	if ready {
		b.backends = append(b.backends, address)
	}
}

func (b *Balancer) has(address string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Contains(b.backends, address)
}

// Accepted counts the connections so far.
func (b *Balancer) Accepted() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.accepted
}

func (b *Balancer) forward(client *net.TCPConn) {
	closed := make(chan struct{})
	b.mu.Lock()
	b.accepted++
	backend := ""
	if len(b.backends) > 0 {
		backend = b.backends[b.accepted%len(b.backends)]
	}
	b.open[client] = closed
	b.mu.Unlock()
	defer func() {
		client.Close()
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(b.open, client)
		close(closed)
	}()
	if backend == "" {
		return
	}
	server, err := net.Dial("tcp", backend)
	if err != nil {
		return
	}
	defer server.Close()
	// Either copy ends when a side hangs up, and there is nothing more to do about it.
	go func() {
		_, _ = io.Copy(client, server)
		_ = client.CloseWrite()
	}()
	_, _ = io.Copy(server, client)
}

// HangUp ends every connection and waits until the API server has noticed,
// so that its next call makes a new TLS handshake.
func (b *Balancer) HangUp() {
	b.mu.Lock()
	open := maps.Clone(b.open)
	b.mu.Unlock()
	for client, closed := range open {
		_ = client.CloseWrite() // It may have closed already.
		<-closed
	}
}

// Close stops listening.
func (b *Balancer) Close() { b.listener.Close() }
