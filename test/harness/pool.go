package harness

import (
	"errors"
	"sync"
)

// Pool lends control planes to tests that need a manager to themselves. Starting a manager costs far less than starting a control plane.
// It starts another one whenever all are in use.
type Pool struct {
	mu   sync.Mutex
	idle []*Cluster
}

// Borrow returns a cluster with no manager, and the default flags and timers.
func (p *Pool) Borrow() (*Cluster, error) {
	if c := p.takeIdle(); c != nil {
		return c, nil
	}
	return StartMachines()
}

func (p *Pool) takeIdle() *Cluster {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		return nil
	}
	c := p.idle[0]
	p.idle = p.idle[1:]
	return c
}

// Return ends a cluster's manager. If any of its managers lacked a right, panicked or had a data race, it fails and stops the cluster.
func (p *Pool) Return(c *Cluster) error {
	c.KillManager()
	if c.alarms() != nil {
		return c.Stop()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, &Cluster{Sandbox: c.Sandbox, Client: c.Client, Timers: testTimers()})
	return nil
}

// Stop ends the control planes that have been returned.
func (p *Pool) Stop() (err error) {
	for c := p.takeIdle(); c != nil; c = p.takeIdle() {
		err = errors.Join(err, c.Stop())
	}
	return err
}
