package workload

import (
	"testing"

	"k8s.io/apimachinery/pkg/util/intstr"
)

func TestWhatTheNativeControllerMayDoToAReplicaSet(t *testing.T) {
	quarter, all := intstr.FromString("25%"), intstr.FromString("100%")
	for name, c := range map[string]struct {
		resize setResize
		want   int32
	}{
		"scale the new pods in proportion":    {setResize{from: 2, to: 4, replicas: 20, current: true, step: quarter}, 4},
		"but not beyond the step":             {setResize{from: 1, to: 4, replicas: 6, current: true, step: quarter}, 2},
		"nor beyond a fixed number":           {setResize{from: 2, to: 4, replicas: 20, current: true, step: intstr.FromInt32(2)}, 2},
		"nor those of an earlier template":    {setResize{from: 1, to: 3, replicas: 4, step: quarter}, 1},
		"give the stable revision every pod":  {setResize{from: 0, to: 5, replicas: 5, stable: true}, 5},
		"but not the held one":                {setResize{from: 1, to: 5, replicas: 5, current: true}, 1},
		"even if its step rounds up to all":   {setResize{from: 1, to: 2, replicas: 2, current: true, step: intstr.FromString("90%")}, 1},
		"until a step allows that":            {setResize{from: 1, to: 5, replicas: 5, current: true, step: all}, 5},
		"and never a superseded one":          {setResize{from: 0, to: 5, replicas: 5, step: all}, 0},
		"start no pod of a Recreate workload": {setResize{from: 0, to: 5, replicas: 5, current: true, step: all, recreates: true}, 0},
		"though it may scale those that run":  {setResize{from: 2, to: 5, replicas: 5, stable: true, recreates: true}, 5},
		"remove the last new pod":             {setResize{from: 1, replicas: 1, current: true}, 0},
		"unless a route leads to it":          {setResize{from: 2, replicas: 1, current: true, routed: true}, 1},
		"keep the last stable pod":            {setResize{from: 3, replicas: 1, stable: true}, 1},
		"and leave routed pods to be drained": {setResize{from: 3, replicas: 1, stable: true, routed: true}, 3},
	} {
		if got := c.resize.allowed(); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}
