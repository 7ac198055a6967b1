package traffic

import (
	"testing"

	"github.com/slipway-dev/slipway/internal/release"
)

func TestSpread(t *testing.T) {
	noStablePod := func(s *scene) { s.seen.Pods[0].Ready, s.seen.Pods[1].Ready = false, false }
	for title, c := range map[string]struct {
		arrange func(*scene)
		want    Spread
	}{
		"a step in force":                     {func(*scene) {}, ByRoutes},
		"also while scripts are unavailable":  {(*scene).scriptsUnavailable, ByRoutes},
		"a share that is not written yet":     {func(s *scene) { s.in.Share = weight(50) }, Changing},
		"one in its grace period":             {func(s *scene) { s.was.Changed, s.was.Routed = ago(1), ago(1) }, Changing},
		"one that an apply has undone":        {func(s *scene) { s.seen.Routes.InPlace = false }, Changing},
		"one that a router rejects":           {func(s *scene) { s.seen.Routes.Rejected = "no" }, Changing},
		"a pin that is lifted":                {noStablePod, NewPodsOnly},
		"also in an abort that took it off":   {func(s *scene) { noStablePod(s); s.aim(release.Retreat); s.was.Share = nil }, NewPodsOnly},
		"a pin that the endpoints still lack": {func(s *scene) { s.seen.Stable.Endpoints.Insert("c") }, AlsoByService},
		"a mesh that tells revisions apart": {
			func(s *scene) { s.seen.Stable.Endpoints.Insert("c"); s.seen.Canary = s.seen.Stable }, ByRoutes},
		"all requests, whatever the stable Service selects": {
			func(s *scene) { noStablePod(s); s.in.Share, s.was.Share = weight(100), weight(100) }, ByRoutes},
	} {
		s := newScene()
		c.arrange(s)
		if got := Decide(s.in, s.was, s.seen, t0).Spread; got != c.want {
			t.Errorf("%s: got %d, want %d", title, got, c.want)
		}
	}
}
