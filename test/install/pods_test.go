//go:build linux

package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/sandbox"
	"github.com/slipway-dev/slipway/internal/sandbox/machine"
	"github.com/slipway-dev/slipway/test/harness"
)

const webhookPort, metricsPort = 9443, 8081

// listens has the ports that a manager listens on by default, and the flags that move them.
var listens = map[int32]string{webhookPort: "--webhook-address=", metricsPort: "--health-address="}

// cluster runs the pods of Slipway's image as processes, with their own arguments and service account.
type cluster struct {
	*harness.Cluster
	mu   sync.Mutex
	pods map[string]*process
	// heldBack is an image whose pods do not start for now.
	heldBack string
	// onlyEndpoint, if set, is the one pod that the Service leads to. connections maps those to the Service to their pod's address.
	onlyEndpoint string
	connections  sync.Map
}

type process struct {
	*sandbox.Child
	// ports has the loopback address that stands for each of the pod's ports.
	ports   map[int32]string
	started metav1.Time
	told    sync.Once
	// probed is set once it has been ready.
	probed bool
}

func start(machines ...machine.Spec) (*cluster, error) {
	box, err := harness.StartMachines(machines...)
	if err != nil {
		return nil, err
	}
	egress, err := net.Listen("unix", filepath.Join(box.Dir(), sandbox.EgressSocket))
	if err != nil {
		return nil, errors.Join(err, box.Stop())
	}
	c := &cluster{Cluster: box, pods: map[string]*process{}}
	c.SetRuntime(c.run)
	proxy := &http.Server{Handler: http.HandlerFunc(c.connect), ReadHeaderTimeout: time.Minute}
	go func() { _ = proxy.Serve(egress) }()
	context.AfterFunc(c.Context(), func() { _ = proxy.Close() })
	return c, nil
}

func (c *cluster) run(pod *corev1.Pod) *sandbox.Container {
	spec := pod.Spec.Containers[0]
	if strings.HasPrefix(spec.Image, "missing:") && pod.DeletionTimestamp == nil {
		return &sandbox.Container{State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff"}}}
	} else if !strings.HasPrefix(spec.Image, "slipway:") {
		return nil
	}
	p, err := c.process(pod)
	if p == nil {
		return &sandbox.Container{State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ContainerCreating"}}}
	}
	if err == nil {
		err = p.Ended()
	}
	if err != nil {
		end := &corev1.ContainerStateTerminated{ExitCode: 1, Message: err.Error()}
		if strings.Contains(err.Error(), "(exit status 0)") {
			end.ExitCode = 0
		}
		return &sandbox.Container{State: corev1.ContainerState{Terminated: end}}
	}
	if pod.DeletionTimestamp != nil {
		p.told.Do(p.Terminate)
	}
	return &sandbox.Container{State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: p.started}}, Ready: p.passes(spec, spec.ReadinessProbe)}
}

// holdBack keeps new pods of an image from starting, until its result is called.
func (c *cluster) holdBack(image string) (resume func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.heldBack = image
	return func() { c.holdBack("") }
}

// routeServiceTo makes one pod answer all of the API server's calls from now on.
func (c *cluster) routeServiceTo(pod string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.onlyEndpoint = pod
	for connection, address := range c.connections.Range {
		if address != c.pods[pod].ports[webhookPort] {
			_ = connection.(net.Conn).Close() // it may have ended already
		}
	}
}

// addressOf returns where a running pod listens on one of its ports.
func (c *cluster) addressOf(pod string, port int32) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.pods[pod].ports[port]
}

// process returns a pod's process, which it starts on first sight, or nil while its image is held back.
func (c *cluster) process(pod *corev1.Pod) (*process, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	image := pod.Spec.Containers[0].Image
	if p := c.pods[pod.Name]; p != nil || image == c.heldBack {
		return p, nil
	}
	p, kubeconfig := &process{ports: map[int32]string{}, started: metav1.Now().Rfc3339Copy()}, filepath.Join(c.Dir(), pod.Name+".kubeconfig")
	args := append(slices.Clone(pod.Spec.Containers[0].Args), "--kubeconfig="+kubeconfig)
	binary, err := exec.LookPath(cmp.Or(c.Program(image), "slipway"))
	err = errors.Join(err, c.WriteAccountKubeconfig(c.Context(), client.ObjectKey{Namespace: pod.Namespace, Name: pod.Spec.ServiceAccountName}, kubeconfig))
	for port, flag := range listens {
		if args[0] == "manager" {
			// The tests have this network to themselves, but their ephemeral ports are in demand.
			p.ports[port] = fmt.Sprintf("127.0.0.1:%d", 20000+lastPort.Add(1))
			args = append(args, flag+p.ports[port])
		}
	}
	if err == nil {
		p.Child, err = c.StartChild(pod.Name, binary, args)
	}
	if err == nil {
		c.pods[pod.Name] = p
	}
	return p, err
}

var lastPort atomic.Int32

func (p *process) passes(spec corev1.Container, probe *corev1.Probe) bool {
	if probe == nil {
		return true
	}
	i := slices.IndexFunc(spec.Ports, func(port corev1.ContainerPort) bool { return port.Name == probe.HTTPGet.Port.StrVal })
	// A kubelet's probe fails three times before it counts.
	web := http.Client{Timeout: time.Duration(probe.TimeoutSeconds*probe.FailureThreshold) * time.Second}
	if !p.probed {
		web.Timeout = 200 * time.Millisecond
	}
	response, err := web.Get("http://" + p.ports[spec.Ports[i].ContainerPort] + probe.HTTPGet.Path)
	ready := err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	p.probed = p.probed || ready
	return ready
}

// connect plays kube-proxy for the API server: it hands a connection for a cluster IP to the process of a ready endpoint.
func (c *cluster) connect(w http.ResponseWriter, r *http.Request) {
	addresses, err := c.behind(r.Context(), r.RequestURI)
	if err != nil || len(addresses) == 0 {
		http.Error(w, fmt.Sprint("no endpoint: ", err), http.StatusBadGateway)
		return
	}
	out, err := net.Dial("tcp", addresses[rand.IntN(len(addresses))])
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer func() { _ = out.Close() }()
	c.connections.Store(out, out.RemoteAddr().String())
	defer c.connections.Delete(out)
	in, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer func() { _ = in.Close() }()
	_, _ = io.WriteString(in, "HTTP/1.1 200 OK\r\n\r\n")
	go func() { _, _ = io.Copy(out, in); _ = out.Close() }()
	_, _ = io.Copy(in, out)
}

func (c *cluster) behind(ctx context.Context, address string) (addresses []string, err error) {
	var services corev1.ServiceList
	var endpoints discoveryv1.EndpointSliceList
	if err := errors.Join(c.Client.List(ctx, &services), c.Client.List(ctx, &endpoints)); err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, service := range services.Items {
		called := slices.IndexFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return fmt.Sprint(service.Spec.ClusterIP, ":", p.Port) == address })
		for _, slice := range endpoints.Items {
			if called < 0 || slice.Namespace != service.Namespace || slice.Labels[discoveryv1.LabelServiceName] != service.Name {
				continue
			}
			target := slices.IndexFunc(slice.Ports, func(p discoveryv1.EndpointPort) bool { return *p.Name == service.Spec.Ports[called].Name })
			for _, endpoint := range slice.Endpoints {
				pod := endpoint.TargetRef.Name
				if p := c.pods[pod]; p != nil && target >= 0 && *endpoint.Conditions.Ready && cmp.Or(c.onlyEndpoint, pod) == pod {
					addresses = append(addresses, p.ports[*slice.Ports[target].Port])
				}
			}
		}
	}
	return addresses, nil
}
