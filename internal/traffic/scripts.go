package traffic

import (
	"context"
	"errors"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/traffic/provider"
)

// Scripts returns the users' Lua scripts. A nil one has none.
type Scripts func(context.Context) (provider.Scripts, error)

// ScriptsIn reads the scripts from a ConfigMap, which need not exist.
func ScriptsIn(live client.Reader, key client.ObjectKey) Scripts {
	return func(ctx context.Context) (provider.Scripts, error) {
		var config corev1.ConfigMap
		if err := live.Get(ctx, key, &config); client.IgnoreNotFound(err) != nil {
			return nil, fmt.Errorf("reading the scripts in ConfigMap %s: %w", key, err)
		}
		return config.Data, nil
	}
}

// scriptReader returns the scripts, or a *provider.UnavailableError. Built-in code must not run then, since a script may replace it.
type scriptReader func() (provider.Scripts, error)

// reader returns a reader that fetches the scripts once, when they are first needed.
func (s Scripts) reader(ctx context.Context) scriptReader {
	return sync.OnceValues(func() (provider.Scripts, error) {
		if s == nil {
			return nil, nil
		}
		scripts, err := s(ctx)
		if err != nil {
			return nil, &provider.UnavailableError{Err: err}
		}
		return scripts, nil
	})
}

func noScripts() (provider.Scripts, error) { return nil, nil }

// IsUnavailable reports whether an error says only that the scripts could not be read or run just now. It says nothing about a route.
func IsUnavailable(err error) bool {
	_, unavailable := errors.AsType[*provider.UnavailableError](err)
	return unavailable
}
