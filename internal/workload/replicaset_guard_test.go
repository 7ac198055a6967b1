package workload

import "testing"

func TestWhatTheNativeControllerMayDoToAReplicaSet(t *testing.T) {
	for name, c := range map[string]struct {
		resize setResize
		want   int32
	}{
		"scale the new pods in proportion":    {setResize{from: 2, to: 4, replicas: 20, current: true}, 4},
		"give the stable revision every pod":  {setResize{from: 0, to: 5, replicas: 5, stable: true}, 5},
		"but not the held one":                {setResize{from: 1, to: 5, replicas: 5, current: true}, 1},
		"until a step allows that":            {setResize{from: 1, to: 5, replicas: 5, current: true, allPodsAllowed: true}, 5},
		"and never a superseded one":          {setResize{from: 0, to: 5, replicas: 5, allPodsAllowed: true}, 0},
		"start no pod of a Recreate workload": {setResize{from: 0, to: 5, replicas: 5, current: true, allPodsAllowed: true, recreates: true}, 0},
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
